#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

__global__ void add_atomically(int* value) { atomicAdd(value, 1); }

int count_threads(int* value, int threads) {
  *value = 0;
  add_atomically<<<4, threads / 4>>>(value);
  return cudaDeviceSynchronize() == cudaSuccess ? *value : -1;
}

int* managed_int() {
  int* value = nullptr;
  EXPECT_EQ(cudaMallocManaged(&value, sizeof(int)), cudaSuccess);
  return value;
}

TEST(Kernel, RunsFromAPlugin) {
  int* value = managed_int();
  for (int round = 1; round <= 2; ++round) {
    ASSERT_EQ(count_threads(value, 64), 64);
    void* plugin = dlopen(PLUGIN, RTLD_NOW);
    ASSERT_NE(plugin, nullptr);
    EXPECT_EQ(reinterpret_cast<int (*)(int*)>(dlsym(plugin, "increment_on_device"))(value), 0);
    EXPECT_EQ(*value, 65);
    dlclose(plugin);
  }
}

TEST(Kernel, RunsOnlyInTheParentOfAFork) {
  int* value = managed_int();
  ASSERT_EQ(count_threads(value, 8), 8);
  if (fork() == 0) exit(cudaFree(nullptr));
  int status = 0;
  wait(&status);
  EXPECT_EQ(WEXITSTATUS(status), cudaErrorInitializationError);
  EXPECT_EQ(count_threads(value, 16), 16);
}

TEST(KernelDeathTest, FaultStaysInTheChild) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // As on a GPU, a fork alone would not do.
  int* value = managed_int();
  const auto fault = [] {
    add_atomically<<<1, 1>>>(nullptr);
    if (cudaDeviceSynchronize() != cudaSuccess) abort();
  };
  EXPECT_DEATH(fault(), "null pointer");
  EXPECT_EQ(count_threads(value, 4), 4);
}
