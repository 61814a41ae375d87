#include "ptx/prepare.h"

namespace warpglass::ptx {

Function prepare(const Module& module, const Function& function) {
  Function prepared = function;
  make_explicit(prepared);
  order_blocks(prepared);
  if (module.fuses && !module.is_debug) contract_multiply_adds(prepared);
  return prepared;
}

}  // namespace warpglass::ptx
