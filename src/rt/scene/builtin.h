#pragma once

#include "rt/scene/scene.h"

namespace warpglass::rt {

enum class Builtin { Tree, Fence, TreeAndFence };

/// A scene that needs no file. It is the same every time.
Scene builtin_scene(Builtin which);

}  // namespace warpglass::rt
