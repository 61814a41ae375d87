#include "report/page.h"

#include <fmt/core.h>

#include "support/files.h"

namespace warpglass::report {
namespace {

constexpr Bytes kLargestPart = kMiB * 4;

void write_data(const std::vector<PageData>& documents, const records::Sink& sink) {
  sink("[");
  for (const PageData& write : documents) {
    if (&write != &documents.front()) sink(",");
    write(sink);
  }
  sink("]");
}

}  // namespace

void write_page(const std::vector<PageData>& documents, const std::string& parts,
                const std::string& template_name, const records::Sink& sink) {
  // The template names what goes into it as {{file}}, or {{data}}.
  const std::string text = read_file(parts + "/" + template_name, kLargestPart);
  size_t copied = 0;
  for (size_t open = 0; (open = text.find("{{", copied)) != std::string::npos;) {
    const size_t close = text.find("}}", open);
    const std::string name = text.substr(open + 2, close - open - 2);
    sink(text.substr(copied, open - copied));
    name == "data" ? write_data(documents, sink)
                   : sink(read_file(fmt::format("{}/{}", parts, name), kLargestPart));
    copied = close + 2;
  }
  sink(text.substr(copied));
}

}  // namespace warpglass::report
