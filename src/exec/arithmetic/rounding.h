#pragma once

#include <optional>

#include "exec/arithmetic/float_formats.h"
#include "exec/decoder.h"

namespace warpglass::exec::arithmetic {

/// `.rn`, `.rz`, `.rm`, `.rp` or `.rna`.
std::optional<Rounding> take_rounding(Decoder& decoder);
/// `.rni`, `.rzi`, `.rmi` or `.rpi`.
std::optional<Rounding> take_integer_rounding(Decoder& decoder);

/// Makes a decoded handler, whose arithmetic is the host's own, round in this direction.
Handler with_rounding(Decoder& decoder, Rounding rounding, Handler handler);

/// Makes a decoded handler clamp its result, of type f32 or f64, as `.sat` does.
Handler with_saturation(Decoder& decoder, Handler handler);

}  // namespace warpglass::exec::arithmetic
