// The many spellings of memcpy and memset. Each exists as a call that waits and as one that takes
// a stream, so a spelling only describes its operation and `Calls` makes the two from that.

#include "api/cuda/memory/array.h"
#include "api/cuda/memory/copy.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using Address = CUdeviceptr;

void submit(Stream& stream, const CUDA_MEMCPY3D& copy, bool waits) {
  submit_copy(stream, copy, waits);
}

void submit(Stream& stream, device::Fill fill, bool waits) {
  if (fill.extent.bytes() == Bytes(0)) return;
  waits = waits && must_wait_for(fill.destination);
  enqueue(stream, std::move(fill));
  if (waits) stream.synchronise();
}

template <auto Describe>
struct Calls;

template <class Described, class... Parameters, Described (*Describe)(Parameters...)>
struct Calls<Describe> {
  static void now(Parameters... arguments) {
    submit(stream_of(nullptr), Describe(arguments...), true);
  }
  static void later(Parameters... arguments, Stream* stream) {
    submit(stream_of(stream), Describe(arguments...), false);
  }
};

// The runtime looks no further at a copy of no bytes.
constexpr CUDA_MEMCPY3D kNothing{};

CUDA_MEMCPY3D linear(Address to, Address from, size_t bytes, cudaMemcpyKind kind) {
  return bytes == 0 ? kNothing : describe_copy(to, from, bytes, kind);
}

CUDA_MEMCPY3D to_symbol(const void* symbol, Address from, size_t bytes, size_t offset,
                        cudaMemcpyKind kind) {
  return bytes == 0 ? kNothing : describe_copy_to_symbol(symbol, from, bytes, offset, kind);
}

CUDA_MEMCPY3D from_symbol(Address to, const void* symbol, size_t bytes, size_t offset,
                          cudaMemcpyKind kind) {
  return bytes == 0 ? kNothing : describe_copy_from_symbol(to, symbol, bytes, offset, kind);
}

template <cudaMemcpyKind kKind>
CUDA_MEMCPY3D directed(Address to, Address from, size_t bytes) {
  return describe_copy(to, from, bytes, kKind);
}

CUDA_MEMCPY3D between_devices(Address to, int to_device, Address from, int from_device,
                              size_t bytes) {
  if (bytes == 0) return kNothing;
  require_device(to_device);
  require_device(from_device);
  return directed<cudaMemcpyDeviceToDevice>(to, from, bytes);
}

void check_context(const void* context) {
  if (context != nullptr) Registry<Context, CUDA_ERROR_INVALID_CONTEXT>::get(context);
}

CUDA_MEMCPY3D between_contexts(Address to, Context* to_context, Address from, Context* from_context,
                               size_t bytes) {
  check_context(to_context);
  check_context(from_context);
  return directed<cudaMemcpyDeviceToDevice>(to, from, bytes);
}

CUDA_MEMCPY3D with_rows(CUDA_MEMCPY3D copy, size_t to_pitch, size_t from_pitch, size_t height) {
  std::tie(copy.dstPitch, copy.srcPitch, copy.Height) = std::tie(to_pitch, from_pitch, height);
  check_runtime_pitches(copy);
  return copy;
}

CUDA_MEMCPY3D pitched(Address to, size_t to_pitch, Address from, size_t from_pitch, size_t width,
                      size_t height, cudaMemcpyKind kind) {
  return with_rows(linear(to, from, width, kind), to_pitch, from_pitch, height);
}

/// An array is on the device, so `kind` may name the host only on the other side, as `allowed`
/// does.
cudaMemcpyKind for_array(cudaMemcpyKind kind, cudaMemcpyKind allowed = cudaMemcpyDefault) {
  require(kind == allowed || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  return kind;
}

CUDA_MEMCPY3D into_array(CUDA_MEMCPY3D copy, CUarray array, size_t x_bytes, size_t y) {
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  std::tie(copy.dstArray, copy.dstXInBytes, copy.dstY) = std::tie(array, x_bytes, y);
  return copy;
}

CUDA_MEMCPY3D out_of_array(CUDA_MEMCPY3D copy, CUarray array, size_t x_bytes, size_t y) {
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
  std::tie(copy.srcArray, copy.srcXInBytes, copy.srcY) = std::tie(array, x_bytes, y);
  return copy;
}

CUDA_MEMCPY3D pitched_to_array(CUarray to, size_t x, size_t y, Address from, size_t pitch,
                               size_t width, size_t height, cudaMemcpyKind kind) {
  const CUDA_MEMCPY3D row = linear(0, from, width, for_array(kind, cudaMemcpyHostToDevice));
  return with_rows(into_array(row, to, x, y), 0, pitch, height);
}

CUDA_MEMCPY3D pitched_from_array(Address to, size_t pitch, CUarray from, size_t x, size_t y,
                                 size_t width, size_t height, cudaMemcpyKind kind) {
  const CUDA_MEMCPY3D row = linear(to, 0, width, for_array(kind, cudaMemcpyDeviceToHost));
  return with_rows(out_of_array(row, from, x, y), pitch, 0, height);
}

CUDA_MEMCPY3D between_arrays(CUarray to, size_t to_x, size_t to_y, CUarray from, size_t from_x,
                             size_t from_y, size_t width, size_t height, cudaMemcpyKind kind) {
  const CUDA_MEMCPY3D row =
      out_of_array(linear(0, 0, width, for_array(kind)), from, from_x, from_y);
  return with_rows(into_array(row, to, to_x, to_y), 0, 0, height);
}

/// An array's rows lie end to end, so a run of bytes in it is linear memory.
Address address_in(CUarray handle, size_t x_bytes, size_t y) {
  const Array& array = array_to_copy(handle);
  require(x_bytes < array.extent().width && y < array.extent().height);
  return array.address() + y * array.extent().width + x_bytes;
}

CUDA_MEMCPY3D run_to_array(CUarray to, size_t x, size_t y, Address from, size_t bytes,
                           cudaMemcpyKind kind) {
  return linear(address_in(to, x, y), from, bytes, for_array(kind, cudaMemcpyHostToDevice));
}

CUDA_MEMCPY3D run_from_array(Address to, CUarray from, size_t x, size_t y, size_t bytes,
                             cudaMemcpyKind kind) {
  return linear(to, address_in(from, x, y), bytes, for_array(kind, cudaMemcpyDeviceToHost));
}

CUDA_MEMCPY3D run_between_arrays(CUarray to, size_t to_x, size_t to_y, CUarray from, size_t from_x,
                                 size_t from_y, size_t bytes, cudaMemcpyKind kind) {
  return run_to_array(to, to_x, to_y, address_in(from, from_x, from_y), bytes, for_array(kind));
}

template <cudaMemcpyKind kKind>
CUDA_MEMCPY3D row_to_array(CUarray to, size_t x, Address from, size_t bytes) {
  return pitched_to_array(to, x, 0, from, 0, bytes, 1, kKind);
}

template <cudaMemcpyKind kKind>
CUDA_MEMCPY3D row_from_array(Address to, CUarray from, size_t x, size_t bytes) {
  return pitched_from_array(to, 0, from, x, 0, bytes, 1, kKind);
}

CUDA_MEMCPY3D row_between_arrays(CUarray to, size_t to_x, CUarray from, size_t from_x,
                                 size_t bytes) {
  return between_arrays(to, to_x, 0, from, from_x, 0, bytes, 1, cudaMemcpyDefault);
}

CUDA_MEMCPY3D runtime_3d(const cudaMemcpy3DParms* copy) { return describe_copy(at(copy)); }
CUDA_MEMCPY3D driver_3d(const CUDA_MEMCPY3D* copy) { return at(copy); }

/// Its contexts lie where the plain form has reserved words.
CUDA_MEMCPY3D driver_3d_between_contexts(const CUDA_MEMCPY3D* copy) {
  check_context(at(copy).reserved0);
  check_context(copy->reserved1);
  return *copy;
}

CUDA_MEMCPY3D runtime_3d_between_devices(const cudaMemcpy3DPeerParms* given) {
  const cudaMemcpy3DPeerParms& copy = at(given);
  require_device(copy.srcDevice);
  require_device(copy.dstDevice);
  return describe_copy({copy.srcArray, copy.srcPos, copy.srcPtr, copy.dstArray, copy.dstPos,
                        copy.dstPtr, copy.extent, cudaMemcpyDeviceToDevice});
}

CUDA_MEMCPY3D driver_2d(const CUDA_MEMCPY2D* given) {
  const CUDA_MEMCPY2D& copy = at(given);
  return {.srcXInBytes = copy.srcXInBytes,
          .srcY = copy.srcY,
          .srcMemoryType = copy.srcMemoryType,
          .srcHost = copy.srcHost,
          .srcDevice = copy.srcDevice,
          .srcArray = copy.srcArray,
          .srcPitch = copy.srcPitch,
          .dstXInBytes = copy.dstXInBytes,
          .dstY = copy.dstY,
          .dstMemoryType = copy.dstMemoryType,
          .dstHost = copy.dstHost,
          .dstDevice = copy.dstDevice,
          .dstArray = copy.dstArray,
          .dstPitch = copy.dstPitch,
          .WidthInBytes = copy.WidthInBytes,
          .Height = copy.Height,
          .Depth = 1};
}

template <class Value, size_t kBytes = sizeof(Value)>
device::Fill fill_2d(Address to, size_t pitch, Value value, size_t width, size_t height) {
  return make_fill({to, pitch}, {width, height}, value, kBytes);
}

template <class Value, size_t kBytes = sizeof(Value)>
device::Fill fill(Address to, Value value, size_t count) {
  return make_fill({to}, {count}, value, kBytes);
}

device::Fill fill_3d(cudaPitchedPtr to, int value, cudaExtent extent) {
  const bool is_one_row = extent.height == 1 && extent.depth == 1;
  require(is_one_row || to.ysize >= extent.height || extent.width == 0 || extent.depth == 0);
  return make_fill({reinterpret_cast<Address>(to.ptr), to.pitch, to.pitch * to.ysize},
                   {extent.width, extent.height, extent.depth}, value, 1);
}

#define BOTH(waiting, streamed, ...) \
  bind<Calls<__VA_ARGS__>::now>(API(waiting)), bind<Calls<__VA_ARGS__>::later>(API(streamed))

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
const Bindings kBindings{
    BOTH(cudaMemcpy, cudaMemcpyAsync, linear),
    BOTH(cuMemcpy, cuMemcpyAsync, directed<cudaMemcpyDefault>),
    BOTH(cuMemcpyHtoD, cuMemcpyHtoDAsync, directed<cudaMemcpyHostToDevice>),
    BOTH(cuMemcpyDtoH, cuMemcpyDtoHAsync, directed<cudaMemcpyDeviceToHost>),
    BOTH(cuMemcpyDtoD, cuMemcpyDtoDAsync, directed<cudaMemcpyDeviceToDevice>),
    BOTH(cudaMemcpyPeer, cudaMemcpyPeerAsync, between_devices),
    BOTH(cuMemcpyPeer, cuMemcpyPeerAsync, between_contexts),
    BOTH(cudaMemcpyToSymbol, cudaMemcpyToSymbolAsync, to_symbol),
    BOTH(cudaMemcpyFromSymbol, cudaMemcpyFromSymbolAsync, from_symbol),
    BOTH(cudaMemcpy2D, cudaMemcpy2DAsync, pitched),
    BOTH(cudaMemcpy2DToArray, cudaMemcpy2DToArrayAsync, pitched_to_array),
    BOTH(cudaMemcpy2DFromArray, cudaMemcpy2DFromArrayAsync, pitched_from_array),
    BOTH(cudaMemcpyToArray, cudaMemcpyToArrayAsync, run_to_array),
    BOTH(cudaMemcpyFromArray, cudaMemcpyFromArrayAsync, run_from_array),
    BOTH(cuMemcpyHtoA, cuMemcpyHtoAAsync, row_to_array<cudaMemcpyHostToDevice>),
    BOTH(cuMemcpyAtoH, cuMemcpyAtoHAsync, row_from_array<cudaMemcpyDeviceToHost>),
    BOTH(cudaMemcpy3D, cudaMemcpy3DAsync, runtime_3d),
    BOTH(cuMemcpy3D, cuMemcpy3DAsync, driver_3d),
    BOTH(cudaMemcpy3DPeer, cudaMemcpy3DPeerAsync, runtime_3d_between_devices),
    BOTH(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, driver_3d_between_contexts),
    BOTH(cuMemcpy2D, cuMemcpy2DAsync, driver_2d),
    bind<Calls<driver_2d>::now>(API(cuMemcpy2DUnaligned)),
    bind<Calls<between_arrays>::now>(API(cudaMemcpy2DArrayToArray)),
    bind<Calls<run_between_arrays>::now>(API(cudaMemcpyArrayToArray)),
    bind<Calls<row_to_array<cudaMemcpyDeviceToDevice>>::now>(API(cuMemcpyDtoA)),
    bind<Calls<row_from_array<cudaMemcpyDeviceToDevice>>::now>(API(cuMemcpyAtoD)),
    bind<Calls<row_between_arrays>::now>(API(cuMemcpyAtoA)),
    BOTH(cudaMemset, cudaMemsetAsync, fill<int, 1>),
    BOTH(cuMemsetD8, cuMemsetD8Async, fill<uint8_t>),
    BOTH(cuMemsetD16, cuMemsetD16Async, fill<uint16_t>),
    BOTH(cuMemsetD32, cuMemsetD32Async, fill<uint32_t>),
    BOTH(cudaMemset2D, cudaMemset2DAsync, fill_2d<int, 1>),
    BOTH(cuMemsetD2D8, cuMemsetD2D8Async, fill_2d<uint8_t>),
    BOTH(cuMemsetD2D16, cuMemsetD2D16Async, fill_2d<uint16_t>),
    BOTH(cuMemsetD2D32, cuMemsetD2D32Async, fill_2d<uint32_t>),
    BOTH(cudaMemset3D, cudaMemset3DAsync, fill_3d),
};

}  // namespace
}  // namespace warpglass::api
