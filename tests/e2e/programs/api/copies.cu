// Every spelling of memcpy and memset: what it moves, and what it refuses.

#include <chrono>
#include <thread>

#include "allocations.h"

__device__ char symbol[16];

constexpr auto kUp = cudaMemcpyHostToDevice;
constexpr auto kDown = cudaMemcpyDeviceToHost;
constexpr auto kAcross = cudaMemcpyDeviceToDevice;
constexpr char kLetters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/";

char* to;
char* from;
char* host;
cudaStream_t stream;

void prepare() {
  to = device_bytes(4096);
  from = device_bytes(4096);
  host = pageable_bytes(4096);
  stream = new_stream();
  CHECK(cudaMemcpy(from, kLetters, 64, kUp));
}

/// Prints a call's status and the first bytes of `to`, which starts as dots.
#define SHOW_MOVED(call)                                               \
  do {                                                                 \
    CHECK(cudaMemset(to, '.', 32));                                    \
    const int status = (call);                                         \
    CHECK(cudaDeviceSynchronize());                                    \
    printf("%s = %d %.32s\n", #call, status, download(to, 32).data()); \
  } while (false)

cudaArray_t array_of(size_t width, size_t height = 0, size_t depth = 0, int bits = 16) {
  const cudaChannelFormatDesc format{bits, 0, 0, 0, cudaChannelFormatKindUnsigned};
  cudaArray_t array = nullptr;
  CHECK(cudaMalloc3DArray(&array, &format, {width, height, depth}));
  return array;
}

CUarray driver(cudaArray_t array) { return reinterpret_cast<CUarray>(array); }

void linear() {
  prepare();
  CUcontext context = nullptr;
  CHECK(cuCtxGetCurrent(&context));
  SHOW_MOVED(cuMemcpy(address(to), address(kLetters), 3));
  SHOW_MOVED(cuMemcpyAsync(address(to), address(from), 4, stream));
  SHOW_MOVED(cuMemcpyHtoD(address(to), kLetters, 5));
  SHOW_MOVED(cuMemcpyHtoDAsync(address(to), kLetters, 6, stream));
  SHOW_MOVED(cuMemcpyDtoD(address(to), address(from), 7));
  SHOW_MOVED(cuMemcpyDtoDAsync(address(to), address(from), 8, stream));
  SHOW_WITH(cuMemcpyDtoHAsync(host, address(from), 1, stream), host[0]);
  SHOW_MOVED(cudaMemcpyPeer(to, 0, from, 0, 3));
  SHOW_MOVED(cudaMemcpyPeerAsync(to, 0, from, 0, 4, stream));
  SHOW_MOVED(cuMemcpyPeer(address(to), context, address(from), context, 5));
  SHOW_MOVED(cuMemcpyPeerAsync(address(to), context, address(from), context, 6, stream));
  SHOW(cuMemcpyPeer(address(to), nullptr, address(from), context, 5));
  SHOW_EACH(cudaMemcpyPeer(to, 1, from, 0, x), 0, 3);
  SHOW(cudaMemcpyPeer(to, 0, host, 0, 3));
  SHOW_EACH(cudaMemcpy(to + x, from, 4096, kAcross), 0, 1);
  SHOW(cudaMemcpy(to, from, SIZE_MAX, kAcross));
  SHOW(cudaMemcpy(to, from, 0, cudaMemcpyKind(9)));
  SHOW(cudaMemcpy(to, nullptr, 4, kUp));
  SHOW(cudaMemcpy(nullptr, from, 4, kDown));
  SHOW(cuMemcpyHtoD(0, nullptr, 0));
}

void directions() {
  prepare();
  char* kinds[] = {host, pinned_bytes(4096), to, managed_bytes(4096)};
  for (int target = 0; target < 4; ++target) {
    for (int source = 0; source < 4; ++source) {
      char* a = kinds[target];
      char* b = kinds[source] + 64;
      printf("%d from %d:", target, source);
      for (int kind = 0; kind <= 4; ++kind)
        printf(" %d", cudaMemcpy(a, b, 4, cudaMemcpyKind(kind)));
      printf(" pitched");
      for (int kind = 0; kind <= 4; ++kind)
        printf(" %d", cudaMemcpy2D(a, 8, b, 8, 4, 2, cudaMemcpyKind(kind)));
      printf(" driver %d", cuMemcpyHtoD(address(a), b, 4));
      printf(" %d", cuMemcpyDtoH(a, address(b), 4));
      printf(" %d\n", cuMemcpyDtoD(address(a), address(b), 4));
    }
  }
  SHOW_EACH(cudaMemset(kinds[x], 0, 4), 0, 1, 2, 3);
}

void symbols() {
  prepare();
  size_t bytes = 0;
  SHOW(cudaMemcpyToSymbolAsync(symbol, kLetters, 16, 0, kUp, stream));
  SHOW_MOVED(cudaMemcpyFromSymbolAsync(to, symbol, 4, 2, kAcross, stream));
  SHOW_EACH(cudaMemcpyToSymbol(symbol, from, 4, 0, cudaMemcpyKind(x)), 0, 1, 2, 3, 4, 5);
  SHOW_EACH(cudaMemcpyFromSymbol(to, symbol, 4, 0, cudaMemcpyKind(x)), 0, 1, 2, 3, 4, 5);
  SHOW_EACH(cudaMemcpyToSymbol(symbol, host, 4, x), 12, 13, -1);
  SHOW_EACH(cudaMemcpyToSymbol(symbol, host, 0, x), 16, 17);
  SHOW(cudaMemcpyToSymbol(static_cast<const void*>(host), host, 0));
  SHOW_WITH(cudaGetSymbolSize(&bytes, symbol), bytes);
}

void pitched() {
  prepare();
  SHOW_MOVED(cudaMemcpy2DAsync(to, 8, from, 5, 3, 3, kAcross, stream));
  for (const size_t height : {0, 1, 2}) {
    printf("height %zu\n", height);
    SHOW_EACH(cudaMemcpy2D(to, x, from, 16, 16, height, kAcross), 0, 15, 16);
    SHOW_EACH(cudaMemcpy2D(host, 16, from, x, 16, height, kDown), 0, 15, 16);
    SHOW_EACH(cudaMemcpy2DAsync(to, x, host, 16, 16, height, kUp, stream), 0, 15, 16);
    SHOW_EACH(cudaMemset2D(to, x, 0, 16, height), 0, 15, 16);
    SHOW_EACH(cuMemsetD2D32(address(to), x, 0, 4, height), 0, 12, 16, 18);
  }
  SHOW(cudaMemcpy2D(to, 0, from, 0, 0, 2, kAcross));
  SHOW_EACH(cudaMemcpy2D(to, 2048, from, 16, 16, x, kAcross), 2, 3);
  SHOW(cudaMemcpy2D(to, 1LL << 32, from, 16, 16, 1, kAcross));

  const auto with = [](auto change, auto call) {
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.srcDevice = address(from);
    copy.dstDevice = address(to);
    copy.srcPitch = copy.dstPitch = 8;
    copy.srcXInBytes = copy.srcY = copy.dstY = 1;
    copy.WidthInBytes = 3;
    copy.Height = 2;
    change(copy);
    return call(&copy);
  };
  const auto same = [](auto&) {};
  SHOW_MOVED(with(same, cuMemcpy2D));
  SHOW_MOVED(with(same, cuMemcpy2DUnaligned));
  SHOW_MOVED(with(same, [](auto* copy) { return cuMemcpy2DAsync(copy, stream); }));
  SHOW_EACH(with([=](auto& c) { c.srcMemoryType = CUmemorytype(x); }, cuMemcpy2D), 0, 1, 3, 4, 5);
  SHOW_EACH(with([=](auto& c) { c.srcXInBytes = x; }, cuMemcpy2D), 5, 6, 8);
  SHOW_EACH(with([=](auto& c) { c.srcPitch = x; }, cuMemcpy2D), 0, 2, 3, 4);
  SHOW_EACH(with([=](auto& c) { c.srcPitch = x, c.Height = 1; }, cuMemcpy2D), 0, 2, 3, 4);
  SHOW_EACH(with([=](auto& c) { c.dstPitch = x, c.dstY = 0, c.Height = 1; }, cuMemcpy2D), 0, 2, 3);
  SHOW_EACH(with([=](auto& c) { c.dstPitch = x, c.dstY = 0; }, cuMemcpy2D), 0, 2, 3);
  SHOW_MOVED(with([](auto& c) { c.srcPitch = 0; }, cuMemcpy2D));
  SHOW_MOVED(with([](auto& c) { c.dstPitch = 0, c.dstXInBytes = 2; }, cuMemcpy2D));
  SHOW(with([](auto& c) { c.Height = 0, c.srcMemoryType = CUmemorytype(0); }, cuMemcpy2D));
  SHOW(cuMemcpy2D(nullptr));
}

void boxes() {
  prepare();
  const auto with = [](auto change) {
    cudaMemcpy3DParms copy{};
    copy.srcPtr = {from, 4, 4, 4};
    copy.dstPtr = {to, 4, 4, 3};
    copy.srcPos = {1, 1, 1};
    copy.extent = {2, 2, 2};
    copy.kind = kAcross;
    change(copy);
    const int status = cudaMemcpy3D(&copy);
    return status * 100 + cudaMemcpy3DAsync(&copy, stream);
  };
  SHOW_MOVED(with([](auto&) {}));
  for (const size_t depth : {1, 2}) {
    SHOW_EACH(with([=](auto& c) { c.extent.depth = depth, c.dstPtr.pitch = x; }), 0, 1, 2);
    SHOW_EACH(with([=](auto& c) { c.extent.depth = depth, c.dstPtr.ysize = x; }), 0, 1, 2);
    SHOW_EACH(with([=](auto& c) { c.extent.depth = depth, c.srcPtr.ysize = x; }), 0, 2, 3);
    SHOW_EACH(with([=](auto& c) { c.extent.depth = depth, c.srcPos.x = x; }), 2, 3);
  }
  SHOW_EACH(with([=](auto& c) { c.extent = {2, 1, 1}, c.dstPtr.pitch = x; }), 0, 1, 2);
  SHOW(with([](auto& c) { c.dstPtr.xsize = 0; }));
  SHOW(with([](auto& c) { c.extent.depth = 0; }));
  SHOW(with([](auto& c) { c.extent.depth = 0, c.srcPtr.ptr = nullptr; }));
  SHOW(with([](auto& c) { c.srcPtr.ptr = nullptr; }));
  SHOW(with([](auto& c) { c.kind = cudaMemcpyKind(7); }));
  cudaArray_t array = array_of(2, 2, 2);
  SHOW(with([=](auto& c) { c.dstArray = array; }));
  SHOW_EACH(with([=](auto& c) {
              c.dstArray = array, c.dstPtr = {}, c.srcPos = {}, c.kind = cudaMemcpyKind(x);
            }),
            0, 1, 2, 3, 4);
  SHOW_MOVED(with([=](auto& c) { c.srcArray = array, c.srcPtr = {}, c.srcPos = {}; }));
  SHOW(with([=](auto& c) { c.srcArray = array, c.srcPtr = {}; }));
  SHOW(with([=](auto& c) {
    c.srcArray = array, c.dstArray = array_of(4, 2, 2, 8), c.srcPtr = c.dstPtr = {}, c.srcPos = {};
  }));
  SHOW(cudaMemcpy3D(nullptr));

  cudaMemcpy3DPeerParms peers{};
  peers.srcPtr = {from, 4, 4, 4};
  peers.dstPtr = {to, 8, 8, 2};
  peers.extent = {2, 2, 2};
  SHOW_MOVED(cudaMemcpy3DPeer(&peers));
  SHOW_MOVED(cudaMemcpy3DPeerAsync(&peers, stream));
  SHOW((peers.dstDevice = 1, cudaMemcpy3DPeer(&peers)));
}

template <class Copy>
Copy driver_box() {
  Copy copy{};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = address(from);
  copy.dstDevice = address(to);
  copy.srcPitch = copy.dstPitch = 4;
  copy.srcHeight = copy.dstHeight = 3;
  copy.srcZ = 1;
  copy.WidthInBytes = copy.Height = copy.Depth = 2;
  return copy;
}

void driver_boxes() {
  prepare();
  const auto with = [](auto change) {
    auto copy = driver_box<CUDA_MEMCPY3D>();
    change(copy);
    return cuMemcpy3D(&copy);
  };
  const auto plain = driver_box<CUDA_MEMCPY3D>();
  SHOW_MOVED(cuMemcpy3D(&plain));
  SHOW_MOVED(cuMemcpy3DAsync(&plain, stream));
  SHOW(with([](auto& c) { c.srcLOD = 1; }));
  SHOW(with([](auto& c) { c.reserved0 = &c; }));
  SHOW_EACH(with([=](auto& c) { c.dstHeight = x; }), 0, 1, 2);
  SHOW_EACH(with([=](auto& c) { c.dstPitch = x; }), 0, 1, 2);
  SHOW_EACH(with([=](auto& c) { c.dstY = x; }), 1, 2);
  SHOW_MOVED(with([](auto& c) { c.dstHeight = 0, c.dstY = 1; }));
  SHOW_EACH(with([=](auto& c) { c.Depth = 1, c.dstHeight = x; }), 0, 1);
  SHOW_EACH(with([=](auto& c) { c.Depth = 1, c.srcHeight = x; }), 0, 1);
  auto peers = driver_box<CUDA_MEMCPY3D_PEER>();
  SHOW(cuMemcpy3DPeer(&peers));
  CHECK(cuCtxGetCurrent(&peers.srcContext));
  peers.dstContext = peers.srcContext;
  SHOW_MOVED(cuMemcpy3DPeer(&peers));
  SHOW_MOVED(cuMemcpy3DPeerAsync(&peers, stream));
}

void arrays() {
  prepare();
  cudaArray_t plane = array_of(4, 4);
  cudaArray_t other = array_of(4, 4);
  SHOW(cudaMemcpy2DToArrayAsync(plane, 0, 0, kLetters, 8, 8, 4, kUp, stream));
  SHOW_MOVED(cudaMemcpy2DFromArrayAsync(to, 8, plane, 2, 1, 4, 2, kAcross, stream));
  SHOW(cudaMemcpyToArrayAsync(other, 0, 0, kLetters + 32, 32, kUp, stream));
  SHOW(cudaMemcpy2DArrayToArray(other, 2, 1, plane, 0, 0, 4, 2));
  SHOW_MOVED(cudaMemcpyFromArrayAsync(to, other, 2, 0, 28, kAcross, stream));
  SHOW(cudaMemcpyArrayToArray(other, 4, 0, plane, 0, 1, 4));
  SHOW(cudaMemcpyToArray(other, 6, 2, kLetters, 4, kUp));
  SHOW_MOVED(cudaMemcpyFromArray(to, other, 0, 0, 32, kAcross));
  SHOW_EACH(cudaMemcpy2DToArray(plane, 0, 0, from, 8, 8, 1, cudaMemcpyKind(x)), 0, 1, 2, 3, 4, 5);
  SHOW_EACH(cudaMemcpy2DFromArray(to, 8, plane, 0, 0, 8, 1, cudaMemcpyKind(x)), 0, 1, 2, 3, 4, 5);
  SHOW_EACH(cudaMemcpy2DArrayToArray(other, 0, 0, plane, 0, 0, 8, 1, cudaMemcpyKind(x)), 0, 1, 2,
            4);
  SHOW_EACH(cudaMemcpyToArray(plane, 0, 0, from, 8, cudaMemcpyKind(x)), 0, 1, 2, 3, 4);
  SHOW_EACH(cudaMemcpyFromArray(to, plane, 0, 0, 8, cudaMemcpyKind(x)), 0, 1, 2, 3, 4);
  SHOW_EACH(cudaMemcpyArrayToArray(other, 0, 0, plane, 0, 0, 8, cudaMemcpyKind(x)), 0, 1, 2, 4);
  SHOW_EACH(cudaMemcpy2DToArray(plane, x, 0, host, 8, 2, 1, kUp), 1, 6, 8, -2);
  SHOW_EACH(cudaMemcpy2DToArray(plane, 0, 0, host, 16, x, 1, kUp), 0, 1, 8, 10);
  SHOW_EACH(cudaMemcpy2DToArray(plane, 0, x, host, 8, 8, 1, kUp), 3, 4, -1);
  SHOW_EACH(cudaMemcpy2DToArray(plane, 0, 0, host, 4, 8, x, kUp), 1, 2);
  SHOW_EACH(cudaMemcpy2DFromArray(host, 4, plane, 0, 0, 8, x, kDown), 1, 2);
  SHOW_EACH(cudaMemcpyToArray(plane, 0, 0, host, x, kUp), 1, 32, 34);
  SHOW_EACH(cudaMemcpyToArray(plane, x, 0, host, 2, kUp), 1, 6, 10);
  SHOW(cudaMemcpy2DToArray(nullptr, 0, 0, host, 8, 8, 1, kUp));
  SHOW(cudaMemcpy2DToArray(array_of(4, 4, 4), 0, 0, host, 8, 8, 2, kUp));
  SHOW(cudaMemcpy2DArrayToArray(array_of(8, 4, 0, 8), 0, 0, plane, 0, 0, 8, 1));

  CUarray row = driver(array_of(8));
  CUarray second = driver(array_of(8));
  SHOW(cuMemcpyHtoA(row, 0, kLetters, 16));
  SHOW(cuMemcpyHtoAAsync(second, 0, kLetters + 26, 16, stream));
  SHOW(cuMemcpyDtoA(row, 2, address(from) + 52, 4));
  SHOW(cuMemcpyAtoA(row, 10, second, 2, 4));
  SHOW_MOVED(cuMemcpyAtoD(address(to), row, 0, 16));
  SHOW_WITH(cuMemcpyAtoH(host, row, 2, 2), host[0]);
  SHOW_WITH(cuMemcpyAtoHAsync(host, row, 10, 2, stream), host[0]);
  SHOW_EACH(cuMemcpyHtoA(row, x, host, 2), 1, 14, 16);
  SHOW_EACH(cuMemcpyHtoA(driver(plane), 0, host, x), 8, 16);
  SHOW(cuMemcpyDtoA(row, 0, address(host), 2));
  SHOW(cuMemcpyAtoD(address(host), row, 0, 2));
  SHOW(cuMemcpyHtoA(nullptr, 0, host, 2));
}

void fills() {
  prepare();
  const CUdeviceptr start = address(to);
  SHOW_MOVED(cudaMemsetAsync(to + 1, 0x1241, 3, stream));
  SHOW_MOVED(cuMemsetD8(start + 1, 'a', 3));
  SHOW_MOVED(cuMemsetD8Async(start, 'b', 3, stream));
  SHOW_MOVED(cuMemsetD16(start + 2, 0x6261, 3));
  SHOW_MOVED(cuMemsetD16Async(start, 0x6261, 2, stream));
  SHOW_MOVED(cuMemsetD32(start + 4, 0x64636261, 3));
  SHOW_MOVED(cuMemsetD32Async(start, 0x64636261, 2, stream));
  SHOW_MOVED(cudaMemset2DAsync(to, 5, 'a', 2, 3, stream));
  SHOW_MOVED(cuMemsetD2D8(start, 5, 'a', 2, 3));
  SHOW_MOVED(cuMemsetD2D8Async(start, 7, 'a', 2, 3, stream));
  SHOW_MOVED(cuMemsetD2D16(start, 6, 0x6261, 2, 3));
  SHOW_MOVED(cuMemsetD2D16Async(start, 8, 0x6261, 2, 3, stream));
  SHOW_MOVED(cuMemsetD2D32(start, 12, 0x64636261, 2, 2));
  SHOW_MOVED(cuMemsetD2D32Async(start, 16, 0x64636261, 2, 2, stream));
  SHOW_MOVED(cudaMemset3D({to, 4, 4, 3}, 'a', {2, 2, 2}));
  SHOW_MOVED(cudaMemset3DAsync({to, 4, 4, 4}, 'a', {3, 1, 2}, stream));
  SHOW(cuMemsetD16(start + 1, 0, 1));
  SHOW_EACH(cuMemsetD32(start + 2, 0, x), 0, 1);
  SHOW_EACH(cuMemsetD32(start, 0, x), 1024, 1025);
  SHOW_EACH(cudaMemset(nullptr, 0, x), 0, 1);
  for (const size_t depth : {0, 1, 2}) {
    SHOW_EACH(cudaMemset3D({to, size_t(x), 4, 3}, 0, {2, 2, depth}), 0, 1, 2);
    SHOW_EACH(cudaMemset3D({to, 4, 4, size_t(x)}, 0, {2, 2, depth}), 0, 1, 2);
    SHOW_EACH(cudaMemset3D({to, 4, size_t(x), 3}, 0, {2, 2, depth}), 0, 1);
    SHOW_EACH(cudaMemset3D({to, size_t(x), 4, 3}, 0, {2, 1, depth}), 0, 1);
  }
}

void pause_stream() {
  const auto sleep = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(100)); };
  CHECK(cudaLaunchHostFunc(stream, sleep, nullptr));
}

struct Batch {
  void* targets[2] = {to, to + 8};
  const void* sources[2] = {from, kLetters + 26};
  size_t sizes[2] = {3, 4};
  size_t count = 2;
  cudaMemcpyAttributes attributes[2] = {{cudaMemcpySrcAccessOrderStream},
                                        {cudaMemcpySrcAccessOrderAny}};
  size_t firsts[2] = {0, 1};
  size_t kinds = 2;
  cudaStream_t on = stream;
};

void batches() {
  prepare();
  const auto with = [](auto change) {
    Batch b;
    change(b);
    return cudaMemcpyBatchAsync(b.targets, b.sources, b.sizes, b.count, b.attributes, b.firsts,
                                b.kinds, b.on);
  };
  using Order = cudaMemcpySrcAccessOrder;
  SHOW_MOVED(with([](auto&) {}));
  SHOW_EACH(with([=](auto& b) { b.count = x; }), 0, 1);
  SHOW_EACH(with([=](auto& b) { b.kinds = x; }), 0, 1);
  SHOW(with([](auto& b) { b.count = b.kinds = 0; }));
  SHOW(with([](auto& b) { b.firsts[0] = 1, b.kinds = 1; }));
  SHOW_EACH(with([=](auto& b) { b.firsts[1] = x; }), 0, 2);
  SHOW_EACH(with([=](auto& b) { b.attributes[0].srcAccessOrder = Order(x); }), 0, 2, 3, 4);
  SHOW_EACH(with([=](auto& b) { b.attributes[1].flags = x; }), 1, 2);
  SHOW_EACH(with([=](auto& b) {
              b.attributes[1].srcLocHint = {cudaMemLocationType(x / 10), int(x % 10)};
            }),
            10, 19, 20, 50);
  SHOW_EACH(with([=](auto& b) { b.on = reinterpret_cast<cudaStream_t>(x); }), 0, 1, 2);
  SHOW_MOVED(with([](auto& b) { b.sizes[1] = 0; }));
  SHOW_MOVED(with([](auto& b) { b.targets[1] = nullptr; }));
  SHOW_MOVED(with([](auto& b) { b.targets[1] = to + 4095; }));
  Batch b;
  CUmemcpyAttributes order{CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  SHOW_MOVED(cuMemcpyBatchAsync(reinterpret_cast<CUdeviceptr*>(b.targets),
                                reinterpret_cast<CUdeviceptr*>(b.sources), b.sizes, 2, &order,
                                b.firsts, 1, stream));

  // The source changes after the call, but before the stream comes to the copy.
  const auto seen = [&](char* source, int order) {
    *source = 1;
    pause_stream();
    CHECK(with(
        [=](auto& b) { b.sources[1] = source, b.attributes[1].srcAccessOrder = Order(order); }));
    *source = 2;
    CHECK(cudaStreamSynchronize(stream));
    return byte_at(to + 8);
  };
  SHOW_EACH(seen(pinned_bytes(4), x), 1, 2);
  SHOW(seen(host, 2));
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(with([](auto&) {}));
  SHOW(cudaStreamEndCapture(stream, &graph));
}

void batches_of_boxes() {
  prepare();
  const auto with = [](auto change, uint64_t flags = 0) {
    cudaMemcpy3DBatchOp copy{};
    copy.src.type = copy.dst.type = cudaMemcpyOperandTypePointer;
    copy.src.op.ptr = {from};
    copy.dst.op.ptr = {to, 4, 3};
    copy.extent = {2, 2, 2};
    copy.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    change(copy);
    return cudaMemcpy3DBatchAsync(1, &copy, flags, stream);
  };
  cudaArray_t array = array_of(4, 2, 2);
  const auto use_array = [=](cudaMemcpy3DOperand& side) {
    side.type = cudaMemcpyOperandTypeArray;
    side.op.array = {array, {1, 0, 0}};
  };
  SHOW_MOVED(with([](auto&) {}));
  SHOW(with([&](auto& c) { use_array(c.dst); }));
  SHOW_MOVED(with([&](auto& c) { use_array(c.src), c.dst.op.ptr = {to, 3, 0}; }));
  SHOW(with([](auto&) {}, 1));
  SHOW(with([](auto& c) { c.extent.depth = 0; }));
  SHOW(with([](auto& c) { c.dst.op.ptr.rowLength = 1; }));
  SHOW(with([](auto& c) { c.dst.op.ptr.layerHeight = 1; }));
  SHOW(with([](auto& c) { c.src.type = cudaMemcpy3DOperandType(0); }));
  SHOW(with([](auto& c) { c.srcAccessOrder = cudaMemcpySrcAccessOrderInvalid; }));
  SHOW(cuMemcpy3DBatchAsync(0, nullptr, 0, stream));
}

/// Whether a call has returned while its stream was still held up.
void waiting() {
  prepare();
  char* pinned = pinned_bytes(4096);
  char* managed = managed_bytes(4096);
  const auto returns_early = [](auto call) {
    CHECK(call());
    CHECK(cudaDeviceSynchronize());
    cudaEvent_t resumed;
    CHECK(cudaEventCreate(&resumed));
    pause_stream();
    CHECK(cudaEventRecord(resumed, stream));
    CHECK(call());
    const bool is_early = cudaEventQuery(resumed) == cudaErrorNotReady;
    CHECK(cudaDeviceSynchronize());
    return is_early;
  };
  SHOW(returns_early([&] { return cudaMemcpy(to, pinned, 4, kUp); }));
  SHOW(returns_early([&] { return cudaMemcpy(pinned, pinned + 8, 4, cudaMemcpyHostToHost); }));
  SHOW(returns_early([&] { return cudaMemcpyAsync(host, to, 4, kDown, stream); }));
  SHOW(returns_early([&] { return cudaMemset(pinned, 0, 4); }));
  SHOW(returns_early([&] { return cudaMemset(managed, 0, 4); }));
  const int yes = 1;
  CHECK(cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address(to)));
  SHOW(returns_early([&] { return cudaMemcpy(to, from, 4, kAcross); }));
  SHOW(returns_early([&] { return cudaMemset(to, 0, 4); }));
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(linear), TOPIC(directions), TOPIC(symbols), TOPIC(pitched),
                          TOPIC(boxes), TOPIC(driver_boxes), TOPIC(arrays), TOPIC(fills),
                          TOPIC(batches), TOPIC(batches_of_boxes), TOPIC(waiting)});
}
