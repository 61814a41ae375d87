#pragma once

#include <string>

#include "ptx/module.h"

namespace warpglass::api {

/// Throws RefusedCode for a module that asks for more than any GPU has.
void check_resources(const ptx::Module& program);

/// A function or variable that the module uses and nothing defines; empty if there is none.
std::string find_undefined(const ptx::Module& program);

}  // namespace warpglass::api
