// What the programs about streams, launches and graphs share.

#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "topics.h"

/// Calls the runtime's function and the driver's, which take the same arguments.
#define BOTH(name, ...)          \
  SHOW(cuda##name(__VA_ARGS__)); \
  SHOW(cu##name(__VA_ARGS__))

/// The value of `result` after a call, with the call's status.
#define GET(call, result)                                                        \
  do {                                                                           \
    const int status = (call);                                                   \
    printf("%s = %d, %s = %lld\n", #call, status, #result, (long long)(result)); \
  } while (false)

__global__ void nothing() {}
__global__ void put(int* to, int value) { *to = value; }
__global__ void add(int* to, int value) { *to += value; }
__global__ void trap() { __trap(); }

inline void do_nothing(void*) {}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t new_event(unsigned flags = 0) {
  cudaEvent_t event = nullptr;
  CHECK(cudaEventCreateWithFlags(&event, flags));
  return event;
}

inline int* new_words(size_t count = 64) { return upload(std::vector<int>(count)); }

inline int word_at(const int* device) {
  CHECK(cudaDeviceSynchronize());
  return download(device, 1)[0];
}

/// Holds a stream until it is opened, or for three seconds.
struct Gate {
  explicit Gate(cudaStream_t stream) { CHECK(cudaLaunchHostFunc(stream, wait, this)); }
  ~Gate() {
    open();
    cudaDeviceSynchronize();
  }
  void open() { is_open = true; }

  static void wait(void* gate) {
    for (int i = 0; i < 3000 && !static_cast<Gate*>(gate)->is_open; ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  std::atomic<bool> is_open = false;
};

/// A kernel's first launch loads it, which on a GPU may wait for all work.
inline void load_kernels() {
  int* word = new_words();
  nothing<<<1, 1>>>();
  put<<<1, 1>>>(word, 0);
  add<<<1, 1>>>(word, 0);
  CHECK(cudaDeviceSynchronize());
}
