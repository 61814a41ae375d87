#include "rt/masks/masks.h"

#include <cstring>

namespace warpglass::rt {

bool is_uniform(const uint8_t* mask, uint32_t first, uint32_t count) {
  if (count == 1) return true;
  const uint8_t* bytes = mask + first / kPiecesPerByte;
  return *bytes == four_times(state_at(bytes, 0)) &&
         std::memcmp(bytes, bytes + 1, count / kPiecesPerByte - 1) == 0;
}

Opacity Masks::state_of(uint32_t triangle, float u, float v) const {
  const int32_t index = indices[triangle];
  if (index < 0) return static_cast<Opacity>(~index);
  const Micromap& micromap = micromaps[index];
  return state_at(&data[micromap.offset], piece_at(u, v, micromap.level));
}

CoarseMask Masks::coarse(uint32_t triangle, unsigned level) const {
  const int32_t index = indices[triangle];
  const uint8_t whole = ~index;
  const uint8_t* mask = index < 0 ? &whole : &data[micromaps[index].offset];
  const uint32_t own_pieces = pieces_at(index < 0 ? 0 : micromaps[index].level);
  const uint32_t count = std::max(own_pieces >> 2 * level, 1U);
  CoarseMask result;
  for (uint64_t piece = 0; piece < pieces_at(level); ++piece) {
    const uint32_t first = piece * own_pieces >> 2 * level;
    const Opacity state = state_at(mask, first);
    if (!is_known(state) || !is_uniform(mask, first, count)) continue;
    (state == Opacity::Opaque ? result.opaque : result.transparent) |= uint64_t{1} << piece;
  }
  return result;
}

unsigned Masks::finest_level() const {
  unsigned finest = 0;
  for (const Micromap& micromap : micromaps) finest = std::max<unsigned>(finest, micromap.level);
  return finest;
}

}  // namespace warpglass::rt
