#pragma once

#include "records/finding.h"

namespace warpglass::report {

/// The checkers see only PTX, and speak as CUDA does. If the finding is about an OpenCL program,
/// this rewords it, since "local memory" means another thing there and the fixes have other names.
void use_opencl_terms(records::Finding& finding);

}  // namespace warpglass::report
