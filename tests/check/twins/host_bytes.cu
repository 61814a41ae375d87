// The host's part in races and undefined values, where a page is too coarse to tell.

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <random>
#include <thread>

#include "twins.h"

volatile int sink;

void expect(bool holds) {
  if (!holds) std::abort();
}

/// Leaves word 100 of a pinned page in flight.
int* with_one_word_in_flight(cudaStream_t stream = new_stream()) {
  int *words = pinned(1024), *data = counting(1);
  nothing<<<1, 1, 0, stream>>>();
  cudaMemcpyAsync(words + 100, data, 4, cudaMemcpyDefault, stream);
  return words;
}

TWINS(one_word_of_a_page_read_early) {
  int *words = pinned(1024), *data = counting(1);
  const cudaStream_t stream = new_stream();
  nothing<<<1, 1, 0, stream>>>();
  cudaMemcpyAsync(words + 100, data, 4, cudaMemcpyDefault, stream);  // finds race
  for (int i = 101; i < 1024; ++i) words[i] = words[99] + i;
  std::fprintf(stderr, "waiting\n");
  usleep(1000);
  if (!kBug) cudaStreamSynchronize(stream);
  sink = words[100];  // finds race
}

struct Sum {
  int terms[2];
  int total;
};
__global__ void add_terms(Sum* sum) {
  sum->total = sum->terms[0] + sum->terms[1];  // finds race
}
TWINS(result_beside_its_inputs_read_early) {
  Sum* sum = nullptr;
  cudaMallocManaged(&sum, sizeof(Sum));
  *sum = {{1, 2}, 0};
  add_terms<<<1, 1>>>(sum);
  sink = sum->terms[1];
  if (!kBug) cudaDeviceSynchronize();
  sink = sum->total;  // finds race
}

__global__ void fill_even(float* data) {
  data[2 * global_thread()] = 1;  // finds race
}
TWINS(every_other_element_read_early) {
  volatile float* data = pinned<float>(4096);
  fill_even<<<8, 256>>>(const_cast<float*>(data));
  for (int i = 1; i < 4096; i += 2) sink = data[i + (kBug && i == 3001)];  // finds race
}

TWINS(same_value_stored_again) {
  int *staging = pinned(64), *data = zeros(32);
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(data, staging, 128, cudaMemcpyDefault, new_stream());  // finds race
  staging[kBug ? 31 : 32] = 0;                                           // finds race
}

TWINS(small_registered_result_read_early) {
  int *result = new int[4](), *data = counting(4);
  cudaHostRegister(result, 16, 0);
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(result, data, 16, cudaMemcpyDefault);  // finds race
  delete new int;
  if (!kBug) cudaDeviceSynchronize();
  sink = result[2];  // finds race
}

TWINS(text_beside_a_word_in_flight) {
  int *words = pinned(1024), *data = counting(1);
  char* text = reinterpret_cast<char*>(words + 56);
  std::memset(text, 'a', 150);
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(words + 96, data, 4, cudaMemcpyDefault);  // finds race
  expect(std::strlen(text) == 150 && std::strchr(text, 'b') == nullptr);
  if (kBug) sink = words[96];  // finds race
}

TWINS(results_written_to_a_file_early) {
  int *results = pinned(4096), *data = counting(4096);
  FILE* file = std::tmpfile();
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(results, data, 16384, cudaMemcpyDefault);  // finds race
  if (!kBug) cudaDeviceSynchronize();
  expect(std::fwrite(results, 4, 4096, file) == 4096);  // finds race
}

TWINS(writer_thread_starts_early) {
  int *results = pinned(4096), *data = counting(4096);
  FILE* file = std::tmpfile();
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(results, data, 16384, cudaMemcpyDefault);  // finds race
  if (!kBug) cudaDeviceSynchronize();
  std::thread([=] { sink = std::fwrite(results, 4, 4096, file); }).join();  // finds race
  expect(kBug || sink == 4096);
}

TWINS(reader_thread_starts_early) {
  int *staging = pinned(4096), *data = zeros(2048);
  const int file = open("/dev/zero", O_RDONLY);
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(data, staging + 2048, 8192, cudaMemcpyDefault);                // finds race
  std::thread([=] { sink = read(file, staging, kBug ? 16384 : 8192); }).join();  // finds race
  expect(kBug || sink == 8192);
}

TWINS(file_read_into_a_buffer_in_flight) {
  int *staging = pinned(3000), *data = zeros(1500);
  const int file = open("/dev/zero", O_RDONLY);
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(data, staging, 6000, cudaMemcpyDefault);           // finds race
  expect(read(file, staging + (kBug ? 1499 : 1500), 6000) == 6000);  // finds race
}

TWINS(gathered_write_of_a_word_in_flight) {
  int *words = pinned(1024), *data = counting(1);
  const int file = open("/dev/null", O_WRONLY);
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(words + 100, data, 4, cudaMemcpyDefault);  // finds race
  const iovec parts[] = {{words, 400}, {words + (kBug ? 100 : 101), 40}};
  expect(writev(file, parts, 2) == 440);  // finds race
}

// Whatever the fixed twin does with the rest of the page must work. The other reads the word last.
TWINS(rest_of_the_page_is_the_programs) {
  const int zeros = open("/dev/zero", O_RDONLY);
  const auto uses_page = [zeros](int* words) {
    words[5] = 5;
    expect(syscall(SYS_read, zeros, words, 400) == 400 && words[5] == 0);
    expect(getcwd(reinterpret_cast<char*>(words + 101), 3000) != nullptr);
  };
  const auto block_signals = [] {
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    return earlier;
  };
  uses_page(with_one_word_in_flight());

  int* words = with_one_word_in_flight();
  std::thread([&] { block_signals(), uses_page(words); }).join();

  std::mutex mutex;
  std::condition_variable wake;
  words = nullptr;
  std::thread parked([&] {
    block_signals();
    std::unique_lock lock(mutex);
    wake.wait(lock, [&] { return words != nullptr; });
    uses_page(words);
  });
  usleep(20'000);
  int* ready = with_one_word_in_flight();
  (std::lock_guard(mutex)), words = ready;
  wake.notify_one();
  parked.join();

  int ends[2];
  expect(pipe(ends) == 0);
  words = pinned(1024);
  std::thread reader([&] { expect(read(ends[0], words, 4) == 4); });
  usleep(20'000);
  cudaMemcpyAsync(words + 100, counting(1), 4, cudaMemcpyDefault);
  expect(write(ends[1], "word", 4) == 4);
  reader.join();

  words = with_one_word_in_flight();
  const sigset_t earlier = block_signals();
  uses_page(words), uses_page(with_one_word_in_flight());
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);

  words = with_one_word_in_flight();
  if (fork() == 0) uses_page(words), _exit(0);
  int status = 1;
  expect(wait(&status) > 0 && status == 0);

  static volatile int* ticks;
  for (const bool masks_all : {false, true}) {
    struct sigaction action{};
    action.sa_handler = [](int) { expect(getppid() > 0), *ticks = *ticks + 1; };
    if (masks_all) sigfillset(&action.sa_mask);
    sigaction(SIGALRM, &action, nullptr);
    ticks = words = pinned(1024);
    int* data = counting(1);
    itimerval timer{{0, 3000}, {0, 3000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    cudaMemcpyAsync(words + 100, data, 4, cudaMemcpyDefault);
    for (const int first = *ticks; *ticks < first + 3;) {
    }
    setitimer(ITIMER_REAL, &(timer = {}), nullptr);
  }
  std::signal(SIGALRM, SIG_IGN);

  cudaDeviceSynchronize();
  cudaMemcpyAsync(words + 100, counting(1), 4, cudaMemcpyDefault);  // finds race
  sink = words[kBug ? 100 : 99];                                    // finds race
}

__global__ void increment_all(const int* in, int* out) {
  out[global_thread()] = in[global_thread()] + 1;  // finds uninit
}
TWINS(last_managed_element_unwritten) {
  int* in = managed(1500);
  for (int i = 0; i < 1500 - kBug; ++i) in[i] = 0;
  increment_all<<<15, 100>>>(in, zeros(1500));
}

__global__ void scale_all(const float* in, float* out) {
  out[threadIdx.x] = 3 * in[threadIdx.x];  // finds uninit
}
TWINS(pinned_buffer_half_cleared) {
  float *staging = nullptr, *data = unwritten<float>(64);
  cudaMallocHost(&staging, 64 * sizeof(float));
  std::memset(staging, 0, kBug ? 64 : 64 * sizeof(float));
  cudaMemcpy(data, staging, 64 * sizeof(float), cudaMemcpyDefault);
  scale_all<<<1, 64>>>(data, zeros<float>(64));
}

__global__ void brighten(const uchar4* pixels, int* out) {
  const uchar4 pixel = pixels[global_thread()];  // finds uninit
  out[global_thread()] = pixel.x + 1;
}
// One in 256 of these stores leaves its word as it was.
TWINS(one_random_byte_of_each_word) {
  auto* pixels = reinterpret_cast<uchar4*>(managed(8192));
  std::mt19937 random;
  for (int i = 0; i < (kBug ? 4096 : 8192); ++i) pixels[i].x = random();
  brighten<<<32, 256>>>(pixels, zeros(8192));
}

__global__ void keep_largest(int* largest) {
  for (int seen = 0, old = -1; seen != old && seen < threadIdx.x;)
    seen = atomicCAS(largest, old = seen, threadIdx.x);  // finds uninit
}
TWINS(fresh_managed_memory_in_a_loop) {
  int* largest = managed(1);
  if (!kBug) *largest = 0;
  keep_largest<<<1, 32>>>(largest);
}

__global__ void produce(int* data) {
  data[threadIdx.x] = 5;  // finds race
}
__global__ void consume(const int* data, int* out) {
  out[threadIdx.x] = data[threadIdx.x];  // finds race
}
TWINS(host_functions_flag_is_not_read) {
  volatile int is_produced = 0;
  int *data = zeros(32), *out = zeros(32);
  const cudaStream_t stream = new_stream();
  produce<<<1, 32, 0, stream>>>(data);
  cudaLaunchHostFunc(
      stream, [](void* flag) { *static_cast<int*>(flag) = 1; }, const_cast<int*>(&is_produced));
  usleep(1000);
  while (!kBug && is_produced == 0) std::this_thread::yield();
  consume<<<1, 32, 0, new_stream()>>>(data, out);
  cudaDeviceSynchronize();
}

TWINS(host_function_only_counts) {
  static std::atomic<int> batches;
  int *results = pinned(2048), *data = counting(2048);
  FILE* file = std::tmpfile();
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(results, data, 8192, cudaMemcpyDefault);  // finds race
  cudaLaunchHostFunc(nullptr, [](void*) { ++batches; }, nullptr);
  while (!kBug && batches == 0) {
  }
  expect(std::fwrite(results, 4, 2048, file) == 2048);  // finds race
}

TWINS(host_function_fills_another_streams_input) {
  int *staging = pinned(64), *data = zeros(64);
  const cudaStream_t stream = new_stream(), other = kBug ? new_stream() : stream;
  const cudaHostFn_t fill = [](void* words) {
    for (int i = 0; i < 64; ++i) static_cast<int*>(words)[i] = i;
  };
  nothing<<<1, 1>>>();
  cudaLaunchHostFunc(stream, fill, staging);                      // finds race
  cudaMemcpyAsync(data, staging, 256, cudaMemcpyDefault, other);  // finds race
}

__global__ void await_flag(volatile int* flag, const int* data, int* out, bool waits) {
  while (waits && *flag == 0) {
  }
  out[threadIdx.x] = data[threadIdx.x];  // finds race
}
__global__ void produce_for_flag(int* data) {
  data[threadIdx.x] = 5;  // finds race
}
TWINS(kernel_ignores_a_host_functions_flag) {
  int *flag = pinned(1), *data = zeros(32), *out = zeros(32);
  const cudaStream_t stream = new_stream();
  produce_for_flag<<<1, 32, 0, stream>>>(data);
  cudaLaunchHostFunc(stream, [](void* word) { *static_cast<int*>(word) = 1; }, flag);
  await_flag<<<1, 32, 0, new_stream()>>>(flag, data, out, !kBug);
}
