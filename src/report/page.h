#pragma once

#include <functional>
#include <string>
#include <vector>

#include "records/json/write.h"

namespace warpglass::report {

/// Writes one document as the page's scripts read it.
using PageData = std::function<void(const records::Sink&)>;

/// The document must outlive the result.
PageData page_data(const auto& document) {
  return [&document](const records::Sink& sink) {
    records::write_json(document, sink, records::Layout::Script);
  };
}

/// One HTML file that needs no other and draws these documents. `parts` is the folder that holds
/// the page's templates, style and scripts.
void write_page(const std::vector<PageData>& documents, const std::string& parts,
                const std::string& template_name, const records::Sink& sink);

}  // namespace warpglass::report
