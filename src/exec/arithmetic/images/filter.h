#pragma once

#include <array>
#include <cstddef>

#include "exec/arithmetic/images/footprint.h"

// What a texture unit makes of the texels that it has read.

namespace warpglass::exec::arithmetic {

/// The bits of each channel: as stored in an image, or as a register receives them.
using Texel = std::array<uint32_t, 4>;

/// A texel for each lane, a channel at a time.
using Texels = std::array<PerLane<uint32_t>, 4>;

/// Sets the image's channels in `lanes`.
void read_texels(const Image& image, const PerLane<std::byte*>& memory, LaneMask lanes,
                 Texels& texels);
/// The border's colour in the image's own format.
Texel border_texel(const ImageObject& object);
/// A channel as `sust.p` stores it.
uint32_t stored_channel(ChannelType type, uint32_t value);

/// Makes the results of a warp's lookups from the texels, of which there are some for each tap.
using Filter = void (*)(const ImageObject& object, const Footprints& footprints,
                        const Texels* texels, Texels& results);
Filter blending_filter();
/// For `tld4`, which returns one channel of each texel of a quad.
void gather(const ImageObject& object, const Texels* quad, unsigned channel, Texels& results);

}  // namespace warpglass::exec::arithmetic
