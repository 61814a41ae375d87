#pragma once

#include "ptx/instruction.h"

namespace warpglass::ptx {

/// Whether PTX has the opcode with this list of types. Those whose types go together with their
/// shape or modifiers, such as `mma`, are left to their decoders.
bool has_known_types(const Mnemonic& mnemonic);

}  // namespace warpglass::ptx
