#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "support/units.h"

namespace warpglass::report {

using Row = std::vector<std::string>;

/// Rows in aligned columns. `alignment` has an 'l' or an 'r' for each column.
std::string table(const std::vector<Row>& rows, std::string_view alignment,
                  std::string_view indent = "");

/// One line of CSV. Text that a spreadsheet would take for a formula stays text.
std::string csv_line(const Row& cells);

/// Three figures and a fitting unit: "47.8 us".
std::string format_time(Nanoseconds time);

/// Three figures and a metric prefix: (2.5e12, "B/s") is "2.50 TB/s".
std::string format_rate(double value, std::string_view unit);

/// A grid or a block, without the axes at its end that are 1: "32x8".
std::string format_size(const std::array<uint32_t, 3>& size);

/// "saxpy.cu:12", or "PTX:12" if there is no file.
std::string format_place(const std::string& file, unsigned line);

/// "1 launch", "2 launches".
std::string count_of(uint64_t count, std::string_view singular, std::string_view plural = "");

/// A user's text made safe for a terminal and cut to `width`.
std::string printable(std::string_view text, size_t width = std::string::npos);

/// Breaks text at spaces into lines that fit a terminal; all but the first get `indent` spaces.
std::string wrap(std::string_view text, size_t indent);

}  // namespace warpglass::report
