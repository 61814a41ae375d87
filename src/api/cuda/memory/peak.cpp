#include "api/cuda/memory/peak.h"

#include "api/system.h"
#include "records/entry.h"
#include "support/python_line.h"

namespace warpglass::api {

void note_memory_use() {
  static Bytes most;
  if (!the_device().is_timed() || the_device().memory().used() <= most) return;
  most = the_device().memory().used();
  records::PeakMemory peak{.bytes = most};
  if (const PythonLine* python = current_python_line())
    std::tie(peak.file, peak.line) = std::tie(python->file, python->line);
  the_session().append(std::move(peak));
}

}  // namespace warpglass::api
