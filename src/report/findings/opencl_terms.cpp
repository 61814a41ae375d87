#include "report/findings/opencl_terms.h"

#include <algorithm>
#include <array>

namespace warpglass::report {
namespace {

using Rewording = std::pair<std::string_view, std::string_view>;

/// Each is more than one identifier, so that none can match a name from the program.
constexpr auto kRewordings = std::to_array<Rewording>({
    {"local memory", "private memory"},
    {"local variable", "private variable"},
    {"shared memory", "local memory"},
    {"shared variable", "local variable"},
    {"shared address", "local address"},
    {"another block", "another work-group"},
    {"the block", "the work-group"},
    {"blocks are ordered", "work-groups are ordered"},
    {"another stream", "another queue"},
    {"one stream", "one queue"},
    {"__syncwarp() or __syncthreads()", "barrier()"},
    {"__syncthreads()", "barrier()"},
    {"__threadfence()", "mem_fence()"},
    {"cudaMemset it", "fill it"},
    {"cudaStreamWaitEvent or cudaStreamSynchronize", "an event or clFinish"},
    {"cudaStreamSynchronize or an event", "clFinish or an event"},
    {", and a vote or a shuffle orders no memory", ""},
    {"from cudaMalloc, cudaMallocManaged or cudaMallocHost", "from clCreateBuffer"},
});

std::string reworded(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto* const match = std::ranges::find_if(
        kRewordings, [&](const Rewording& each) { return text.starts_with(each.first); });
    const bool is_match = match != kRewordings.end();
    result += is_match ? match->second : text.substr(0, 1);
    text.remove_prefix(is_match ? match->first.size() : 1);
  }
  return result;
}

}  // namespace

void use_opencl_terms(records::Finding& finding) {
  const bool is_buffer = finding.allocation && finding.allocation->label.starts_with("clCreate");
  if (!finding.event.place.file.ends_with(".cl") && !is_buffer) return;
  finding.message = reworded(finding.message);
  finding.advice = reworded(finding.advice);
}

}  // namespace warpglass::report
