#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "twins.h"

volatile int sink;

TWINS(staging_buffer_refilled) {
  int *staging = pinned(2048), *data = zeros(4096);
  const cudaStream_t stream = new_stream();
  for (int part = 0; part < 2; ++part) {
    staging[100] = part;                                                            // finds race
    cudaMemcpyAsync(data + 2048 * part, staging, 8192, cudaMemcpyDefault, stream);  // finds race
    if (!kBug) cudaStreamSynchronize(stream);
  }
  nothing<<<1, 1>>>();
}

TWINS(half_of_a_page_refilled) {
  int *staging = pinned(64), *data = zeros(32);
  cudaMemcpyAsync(data, staging, 128, cudaMemcpyDefault, new_stream());  // finds race
  staging[kBug ? 31 : 32] = 1;                                           // finds race
  nothing<<<1, 1>>>();
}

TWINS(download_read_early) {
  int *result = pinned(1), *data = counting(1);
  const cudaStream_t stream = new_stream();
  cudaEvent_t done;
  cudaEventCreate(&done);
  nothing<<<1, 1, 0, stream>>>();
  if (kBug) cudaEventRecord(done, stream);
  cudaMemcpyAsync(result, data, 4, cudaMemcpyDefault, stream);  // finds race
  if (!kBug) cudaEventRecord(done, stream);
  while (cudaEventQuery(done) != cudaSuccess) {
  }
  sink = *result;  // finds race
}

__global__ void fill_managed(int* data) {
  data[global_thread()] = 1;  // finds race
}
TWINS(managed_result_read_early) {
  int* data = managed(3000);
  fill_managed<<<30, 100>>>(data);
  if (!kBug) cudaDeviceSynchronize();
  sink = data[2999];  // finds race
}

__global__ void read_mapped(const int* in, int* out) {
  out[threadIdx.x] = in[threadIdx.x];  // finds race
}
TWINS(mapped_input_changed) {
  int* in = pinned(32);
  read_mapped<<<1, 32>>>(in, zeros(32));
  sink = in[3];
  if (!kBug) cudaStreamSynchronize(nullptr);
  in[3] = 7;  // finds race
}

TWINS(registered_memory_read_early) {
  alignas(4096) static int results[2048];
  cudaHostRegister(results, sizeof results, 0);
  cudaMemcpyAsync(results, counting(2048), sizeof results, cudaMemcpyDefault);  // finds race
  nothing<<<1, 1>>>();
  if (!kBug) cudaDeviceSynchronize();
  sink = results[1500];  // finds race
}

__global__ void post_to_host(int* data, volatile int* done, bool fences) {
  data[threadIdx.x] = 7;  // finds race
  if (fences) __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) *done = 1;
}
TWINS(flag_for_the_host_without_a_fence) {
  int* data = pinned(64);
  volatile int* done = pinned(1);
  post_to_host<<<1, 64>>>(data, done, !kBug);
  while (*done == 0) {
  }
  sink = data[63];  // finds race
}

__global__ void read_uploaded(const int* data, int* out) {
  out[threadIdx.x] = data[threadIdx.x];  // finds race
}
TWINS(pageable_upload_still_under_way) {
  int *data = zeros(1 << 16), *out = zeros(32);
  const std::vector<int> values(1 << 16, 1);
  cudaMemcpy(data, values.data(), 4 << 16, cudaMemcpyHostToDevice);  // finds race
  read_uploaded<<<1, 32, 0, kBug ? new_stream() : nullptr>>>(data, out);
}

__global__ void produce(int* data) {
  data[threadIdx.x] = 5;  // finds race
}
__global__ void consume(const int* data, int* out) {
  out[threadIdx.x] = data[threadIdx.x];  // finds race
}
TWINS(host_function_tells_nobody) {
  static std::atomic<bool> is_produced;
  int *data = zeros(32), *out = zeros(32);
  const cudaStream_t stream = new_stream();
  produce<<<1, 32, 0, stream>>>(data);
  const cudaHostFn_t log = [](void* label) { std::fprintf(stderr, "%p is done\n", label); };
  cudaLaunchHostFunc(stream, kBug ? log : [](void*) { is_produced = true; }, data);
  if (kBug) usleep(100'000);
  while (!kBug && !is_produced.exchange(false)) std::this_thread::yield();
  consume<<<1, 32, 0, new_stream()>>>(data, out);
}

__global__ void add_to_total(int* total) {
  atomicAdd(total, 1);  // finds uninit
}
TWINS(fresh_managed_memory) {
  int* total = managed(1);
  if (!kBug) *total = 0;
  add_to_total<<<1, 32>>>(total);
}

__global__ void await_host(volatile int* go) {
  while (*go == 0) {  // finds deadlock
  }
}
TWINS(host_never_answers) {
  volatile int* go = pinned(1);
  await_host<<<1, 1>>>(go);
  std::thread helper([go] {
    if (kBug) return;
    std::this_thread::sleep_for(std::chrono::seconds(2));
    *go = 1;
  });
  cudaDeviceSynchronize();
  helper.join();
}

// In the fixed twin the program must not be able to tell that it is watched: system calls reach the
// other half of a page that is in flight, and its own handler gets its own faults and no others.
sigjmp_buf recovery;
TWINS(watched_unawares) {
  int *halves = pinned(3000), *data = counting(3000);
  const cudaStream_t stream = new_stream();
  nothing<<<1, 1, 0, stream>>>();
  cudaMemcpyAsync(halves, data, 6000, cudaMemcpyDefault, stream);
  std::signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); });
  cudaMemcpyAsync(halves, data, 6000, cudaMemcpyDefault, stream);  // finds race
  if (read(open("/dev/zero", O_RDONLY), halves + 1500, 6000) != 6000) std::abort();
  auto* barred =
      static_cast<volatile int*>(mmap(nullptr, 4096, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (sigsetjmp(recovery, 1) == 0) {
    *barred = 1;
    std::abort();
  }
  if (sigsetjmp(recovery, 1) != 0) std::abort();
  std::thread([halves] { sink = halves[kBug ? 10 : 1500]; }).join();  // finds race
}

__global__ void take_tickets(int* counter, int* holders) {
  holders[atomicAdd(counter, 1)] = global_thread();
}
TWINS(count_read_early_behind_atomics) {
  int *count = pinned(1), *counter = zeros(1), *holders = zeros(1 << 14);
  const cudaStream_t stream = new_stream();
  take_tickets<<<64, 256, 0, stream>>>(counter, holders);
  cudaMemcpyAsync(count, counter, 4, cudaMemcpyDefault, stream);  // finds race
  if (!kBug) cudaStreamSynchronize(stream);
  sink = *count;  // finds race
}

__global__ void double_by_swapping(int* value) {
  for (int seen = 0, old = -1; seen != old;) seen = atomicCAS(value, old = seen, 2 * seen);
}
TWINS(buffer_refilled_behind_a_loop_and_a_host_function) {
  int *staging = pinned(1024), *data = zeros(1024);
  const cudaStream_t stream = new_stream();
  double_by_swapping<<<64, 32, 0, stream>>>(data);
  cudaLaunchHostFunc(stream, [](void*) {}, nullptr);
  cudaMemcpyAsync(data, staging, 4096, cudaMemcpyDefault, stream);  // finds race
  if (!kBug) cudaStreamSynchronize(stream);
  staging[5] = 1;  // finds race
}
