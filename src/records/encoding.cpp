#include "records/encoding.h"

#include <zstd.h>

#include <memory>

namespace warpglass::records {
namespace {

constexpr int kFastLevel = 1;

size_t checked(size_t result) {
  if (ZSTD_isError(result) != 0) fail("a record is damaged: {}", ZSTD_getErrorName(result));
  return result;
}

}  // namespace

std::string compress(std::string_view bytes, std::string_view similar) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kFastLevel);
  ZSTD_CCtx_refPrefix(context.get(), similar.data(), similar.size());
  std::string room(ZSTD_compressBound(bytes.size()), '\0');
  return room.substr(0, checked(ZSTD_compress2(context.get(), room.data(), room.size(),
                                               bytes.data(), bytes.size())));
}

std::string decompress(std::string_view compressed, std::string_view similar) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_refPrefix(context.get(), similar.data(), similar.size());
  std::string bytes(checked(ZSTD_getFrameContentSize(compressed.data(), compressed.size())), '\0');
  checked(ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), compressed.data(),
                              compressed.size()));
  return bytes;
}

}  // namespace warpglass::records
