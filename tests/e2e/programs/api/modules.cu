// Loading and linking code, what a kernel says of itself, and the ways to launch it.

#include <unistd.h>

#include <string>

#include "work.h"

const std::string kKernel = R"(
.visible .global .u32 counter = 5;
.visible .global .attribute(.managed) .u32 managed = 6;
.visible .const .b8 table[24];
.visible .entry k(.param .u32 a, .param .u64 b) { ret; }
)";

std::string text_of(const std::string& body, const char* target = "sm_75",
                    const char* version = "8.0") {
  return std::string(".version ") + version + "\n.target " + target + "\n.address_size 64\n" + body;
}

int load(const std::string& text) {
  CUmodule module;
  CUfunction function;
  const CUresult status = cuModuleLoadData(&module, text.c_str());
  return status != CUDA_SUCCESS ? status : cuModuleGetFunction(&function, module, "k");
}

std::string kernel_with(const std::string& code) {
  return text_of(".visible .entry k() { .reg .f32 f; .reg .b16 h; .reg .b32 r; .reg .b64 d;\n" +
                 code + "\nret; }");
}

void refusals() {
  cudaFree(nullptr);
  SHOW(load(text_of(kKernel)));
  SHOW(load(text_of(kKernel, "sm_90a")));
  SHOW(load(text_of(kKernel, "sm_100", "8.7")));
  SHOW(load(text_of(kKernel, "sm_75", "99.0")));
  SHOW(load(""));
  SHOW(load("not code"));
  SHOW(load(text_of("")));
  SHOW(load(text_of(kKernel + kKernel)));
  SHOW(load(text_of(".const .b8 t[65536]; .visible .entry k() { ret; }")));
  SHOW(load(text_of(".visible .const .b8 t[65537]; .visible .entry k() { ret; }")));
  SHOW(load(text_of(".extern .func f(); .visible .entry k() { call f; ret; }")));
  SHOW(load(text_of(".extern .func f(); .visible .entry k() { ret; }")));
  SHOW(load(text_of(".visible .entry k(.param .b8 p[4400]) { ret; }")));
  SHOW(load(text_of(".visible .entry k(.param .b8 p[4400]) { ret; }", "sm_75", "8.1")));
  SHOW(load(text_of(".visible .entry k(.param .b8 p[32765]) { ret; }", "sm_75", "8.1")));
  SHOW(load(kernel_with(".shared .b8 s[49152]; st.volatile.shared.b32 [s], r;")));
  SHOW(load(kernel_with(".shared .b8 s[49156]; st.volatile.shared.b32 [s], r;")));
  CUmodule module;
  SHOW(cuModuleLoadData(&module, nullptr));
  SHOW(cuModuleLoad(&module, "/no/such/file.ptx"));
  SHOW(cuModuleUnload(nullptr));
  SHOW(cuLibraryUnload(nullptr));
}

void modules() {
  cudaFree(nullptr);
  const std::string text = text_of(kKernel);
  char path[] = "/tmp/moduleXXXXXX";
  const int file = mkstemp(path);
  SHOW(write(file, text.data(), text.size()) > 0);
  CUmodule module, seen;
  CUfunction function, listed;
  CUdeviceptr address;
  size_t bytes, offset;
  unsigned count;
  const char* name;
  CUmoduleLoadingMode mode;
  CUfunctionLoadingState state;
  GET(cuModuleGetLoadingMode(&mode), mode);
  SHOW(cuModuleLoad(&module, path));
  SHOW(cuModuleGetFunction(&function, module, "absent"));
  SHOW(cuModuleGetFunction(&function, module, nullptr));
  SHOW(cuModuleGetFunction(&function, module, "k"));
  GET(cuModuleGetFunctionCount(&count, module), count);
  GET(cuModuleEnumerateFunctions(&listed, 1, module), listed == function);
  GET(cuModuleGetGlobal(&address, &bytes, module, "table"), bytes);
  SHOW(cuModuleGetGlobal(nullptr, nullptr, module, "table"));
  SHOW(cuModuleGetGlobal(&address, &bytes, module, "absent"));
  GET(cuFuncGetModule(&seen, function), seen == module);
  GET(cuFuncGetName(&name, function), name[0]);
  GET(cuFuncGetParamInfo(function, 1, &offset, &bytes), offset * 100 + bytes);
  SHOW(cuFuncGetParamInfo(function, 2, &offset, &bytes));
  SHOW(cuFuncLoad(function));
  GET(cuFuncIsLoaded(&state, function), state);
  SHOW(cuModuleUnload(module));

  CUlibrary library, owner;
  CUkernel kernel, other;
  void* pointer;
  int value;
  SHOW(cuLibraryLoadFromFile(&library, path, nullptr, nullptr, 0, nullptr, nullptr, 0));
  SHOW(cuLibraryUnload(library));
  SHOW(cudaLibraryLoadFromFile(&library, path, nullptr, nullptr, 0, nullptr, nullptr, 0));
  SHOW(cudaLibraryUnload(library));
  unlink(path);
  auto option = CUlibraryOption(9);
  void* option_value = nullptr;
  SHOW(cuLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, &option, &option_value, 1));
  BOTH(LibraryLoadData, &library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  BOTH(LibraryGetKernel, &kernel, library, "absent");
  BOTH(LibraryGetKernel, &kernel, library, "k");
  BOTH(LibraryGetKernelCount, &count, library);
  BOTH(LibraryEnumerateKernels, &other, 1, library);
  SHOW(other == kernel);
  GET(cuLibraryGetGlobal(&address, &bytes, library, "counter"), bytes);
  GET(cudaLibraryGetGlobal(&pointer, &bytes, library, "counter"), word_at((int*)pointer));
  SHOW(cuLibraryGetGlobal(&address, &bytes, library, "managed"));
  SHOW(cuLibraryGetManaged(&address, &bytes, library, "counter"));
  GET(cudaLibraryGetManaged(&pointer, &bytes, library, "managed"), *(int*)pointer);
  SHOW(cuLibraryGetModule(&module, library));
  SHOW(cuModuleUnload(module));
  GET(cuKernelGetLibrary(&owner, kernel), owner == library);
  SHOW(cuKernelGetFunction(&function, kernel));
  GET(cuKernelGetName(&name, kernel), name[0]);
  GET(cuKernelGetParamInfo(kernel, 0, &offset, &bytes), bytes);
  const auto dynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  SHOW(cuKernelSetAttribute(dynamic, 60000, kernel, 0));
  SHOW(cuKernelSetAttribute(dynamic, 60000, kernel, 5));
  GET(cuKernelGetAttribute(&value, dynamic, kernel, 0), value);
  SHOW(cuKernelGetAttribute(&value, dynamic, kernel, 5));
  SHOW(cuKernelSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_L1, 0));
  SHOW(cuKernelSetCacheConfig(kernel, CUfunc_cache(7), 0));
  SHOW(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttribute(dynamic), 70000, 0));
  GET(cuFuncGetAttribute(&value, dynamic, function), value);
}

void options() {
  cudaFree(nullptr);
  CUmodule module;
  const auto with = [&](const std::string& text, CUjit_option name, uintptr_t value) {
    return cuModuleLoadDataEx(&module, text.c_str(), 1, &name, reinterpret_cast<void**>(&value));
  };
  const std::string text = text_of(kKernel);
  SHOW(with(text, CU_JIT_OPTIMIZATION_LEVEL, 2));
  SHOW(with(text, CU_JIT_OPTIMIZATION_LEVEL, 9));
  SHOW(with(text, CU_JIT_TARGET, 90));
  SHOW(with(text, CU_JIT_TARGET, 75));
  SHOW(with(text, CU_JIT_CACHE_MODE, 7));
  SHOW(with(text, CUjit_option(999), 0));
  SHOW(cuModuleLoadDataEx(&module, text.c_str(), 1, nullptr, nullptr));

  std::string hungry = ".visible .entry k(.param .u64 p) { .reg .b32 r<80>; .reg .b64 d;\n";
  hungry += "ld.param.u64 d, [p];\n";
  for (int i = 0; i < 80; ++i) hungry += "ld.volatile.global.b32 r" + std::to_string(i) + ",[d];\n";
  for (int i = 80; i-- > 0;) hungry += "st.volatile.global.b32 [d],r" + std::to_string(i) + ";\n";
  for (const auto& [name, value] : {std::pair(CU_JIT_LOG_VERBOSE, 0),
                                    {CU_JIT_MAX_REGISTERS, 40},
                                    {CU_JIT_THREADS_PER_BLOCK, 1024}}) {
    CUfunction function;
    int threads, registers;
    SHOW(with(text_of(hungry + "ret; }"), name, value));
    cuModuleGetFunction(&function, module, "k");
    GET(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function), registers);
    GET(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function), threads);
  }

  char log[256] = "old";
  CUjit_option names[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  GET(cuModuleLoadDataEx(&module, text.c_str(), 2, names, values), (size_t)values[1]);
  values[1] = reinterpret_cast<void*>(sizeof log);
  GET(cuModuleLoadDataEx(&module, kernel_with("bad;").c_str(), 2, names, values), strlen(log) > 9);
  SHOW((size_t)values[1] - strlen(log));
}

int link_status(std::vector<std::string> bodies, CUjitInputType type = CU_JIT_INPUT_PTX) {
  CUlinkState link;
  CHECK(cuLinkCreate(0, nullptr, nullptr, &link));
  for (const std::string& body : bodies) {
    std::string text = text_of(body);
    if (const int status = cuLinkAddData(link, type, &text[0], text.size() + 1, "", 0, 0, 0))
      return -status;
  }
  void* image;
  size_t bytes;
  CUmodule module;
  const int status = cuLinkComplete(link, &image, &bytes);
  if (status == 0) SHOW(cuModuleLoadData(&module, image));
  CHECK(cuLinkDestroy(link));
  return status;
}

void linking() {
  cudaFree(nullptr);
  const std::string caller = ".extern .func f(); .visible .entry k() { call f; ret; }";
  const std::string callee = ".visible .func f() { ret; }";
  SHOW(link_status({caller, callee}));
  SHOW(link_status({caller}));
  SHOW(abs(link_status({caller, callee, callee})));
  SHOW(link_status({".extern .global .u32 v; .visible .entry k() { st.global.u32 [v], 1; ret; }"}));
  SHOW(link_status({"nonsense"}));
  SHOW(link_status({callee}, CU_JIT_INPUT_CUBIN));
  SHOW(link_status({callee}, CUjitInputType(77)));
  CUlinkState link;
  cuLinkCreate(0, nullptr, nullptr, &link);
  SHOW(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "/no/such/file.ptx", 0, nullptr, nullptr));
  SHOW(cuLinkDestroy(nullptr));
}

__global__ void __launch_bounds__(128) bounded() {}

__global__ void with_shared(int* to) {
  __shared__ volatile int words[1000];
  words[threadIdx.x] = 1;
  *to = words[0];
}

void function_attributes() {
  cudaFunction_t function;
  cudaKernel_t kernel;
  CHECK(cudaGetFuncBySymbol(&function, (void*)with_shared));
  SHOW(cudaGetKernel(&kernel, (void*)with_shared));
  SHOW(cudaGetKernel(&kernel, (void*)do_nothing));
  SHOW(cudaGetFuncBySymbol(&function, (void*)do_nothing));
  for (int id = 0; id < 17; ++id) {
    int value = -7;
    const auto name = CUfunction_attribute(id);
    printf("attribute %d: %d", id, cuFuncGetAttribute(&value, name, function));
    printf(", %d;", value);
    for (const int wanted : {-2, 1, 3, 101, 0}) {
      if (id >= 11 && id <= 13 && wanted > 1) continue;  // These ask for clusters.
      printf(" %d", cuFuncSetAttribute(function, name, wanted));
      if (cuFuncGetAttribute(&value, name, function) == 0) printf(":%d", value);
    }
    printf("\n");
  }
  cudaFuncAttributes attributes;
  const char* name;
  size_t offset, bytes;
  GET(cudaFuncGetAttributes(&attributes, bounded), attributes.maxThreadsPerBlock);
  SHOW(cudaFuncGetAttributes(&attributes, (void*)do_nothing));
  SHOW(cudaFuncGetAttributes(&attributes, (void*)nullptr));
  GET(cudaFuncGetName(&name, (void*)bounded), strlen(name));
  GET(cudaFuncGetParamInfo((void*)put, 1, &offset, &bytes), offset);
  SHOW(cudaFuncSetCacheConfig(bounded, cudaFuncCache(4)));
  SHOW(cuFuncSetCacheConfig(function, CUfunc_cache(4)));
}

void occupancy() {
  cudaFunction_t function;
  CHECK(cudaGetFuncBySymbol(&function, (void*)with_shared));
  int blocks, grid, size;
  size_t bytes;
  const auto sweep = [&] {
    for (const size_t shared : {0, 3000, 12000, 30000, 45000}) {
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, with_shared, 64, shared);
      printf(" %d", blocks);
    }
    printf("\n");
  };
  for (const int preference : {1, 2, 3, 0}) {
    cudaFuncSetCacheConfig(with_shared, cudaFuncCache(preference));
    sweep();
  }
  for (const int preference : {1, 2, 3, 0}) {
    cudaDeviceSetCacheConfig(cudaFuncCache(preference));
    sweep();
  }
  for (const int carveout : {0, 3, 10, 25, 44, 50, 75, 100, -1}) {
    cudaFuncSetAttribute(with_shared, cudaFuncAttributePreferredSharedMemoryCarveout, carveout);
    sweep();
  }
  for (const int threads : {-1, 0, 1, 1024, 1025})
    GET(cuOccupancyMaxActiveBlocksPerMultiprocessor(&(blocks = -7), function, threads, 0), blocks);
  GET(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 256, 0), blocks);
  GET(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, with_shared, 32, 100000), blocks);
  for (const unsigned flags : {1, 2}) {
    SHOW(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, function, 32, 0, flags));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, put, 32, 0, flags));
    SHOW(cuOccupancyMaxPotentialBlockSizeWithFlags(&grid, &size, function, 0, 0, 0, flags));
  }
  GET(cuOccupancyMaxPotentialBlockSize(&grid, &size, function, nullptr, 0, 200), size);
  SHOW(cuOccupancyMaxPotentialBlockSize(&grid, &size, function, nullptr, 0, -1));
  for (const int wanted : {0, 1, 4, 8, 32, 33})
    GET(cuOccupancyAvailableDynamicSMemPerBlock(&(bytes = 7), function, wanted, 64), bytes);
  GET(cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, put, 16, 64), bytes);
}

void launches() {
  int* word = new_words();
  cudaFunction_t function, empty;
  CHECK(cudaGetFuncBySymbol(&function, (void*)put));
  CHECK(cudaGetFuncBySymbol(&empty, (void*)nothing));
  struct {
    int* word;
    int value;
    int more[5];
  } buffer{word, 3};
  void* arguments[] = {&buffer.word, &buffer.value};
  size_t bytes;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   CU_LAUNCH_PARAM_END};
  const auto launch = [&](CUfunction kernel, void** given, void** more) {
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, given, more);
  };
  for (const size_t size : {0, 8, 12, 13, 16, 17, 32}) {
    bytes = size;
    printf("%zu bytes: %d", size, size == 0 ? 0 : launch(function, nullptr, extra));
    printf(" %d\n", launch(empty, nullptr, extra));
  }
  bytes = 12;
  SHOW(launch(function, arguments, extra));
  SHOW(launch(empty, arguments, extra));
  SHOW(launch(function, nullptr, nullptr));
  SHOW(launch(nullptr, arguments, nullptr));
  extra[2] = reinterpret_cast<void*>(9);
  SHOW(launch(function, nullptr, extra));
  SHOW(cudaLaunchKernel((void*)do_nothing, 1, 1, arguments, 0, nullptr));
  SHOW(cudaLaunchKernel((void*)nullptr, 1, 1, arguments, 0, nullptr));
  SHOW(cudaLaunchKernel((void*)bounded, 1, 129, nullptr, 0, nullptr));
  SHOW(cuLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments));
  SHOW(cuLaunchCooperativeKernel(function, 99999, 1, 1, 1, 1, 1, 0, nullptr, arguments));

  CUlaunchAttribute attribute{};
  CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, nullptr, &attribute, 1};
  for (int id = 0; id < 18; ++id) {
    printf("attribute %d:", id);
    for (const int number : {0, 1, 3, 101, -2}) {
      const bool holds_pointer = id == 1 || id == 7 || id == 12;
      const bool asks_for_clusters = id == 4 || id == 11;
      if ((holds_pointer || asks_for_clusters) && number != 0) continue;
      attribute = {CUlaunchAttributeID(id)};
      attribute.value.priority = number;
      printf(" %d", cuLaunchKernelEx(&config, empty, nullptr, nullptr));
    }
    printf("\n");
  }
  for (const auto id :
       {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT, CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT}) {
    for (const auto& [event_flags, flags] : {std::pair(0, 0), {2, 0}, {2, 1}}) {
      attribute = {id};
      attribute.value.programmaticEvent = {new_event(event_flags), flags};
      SHOW(cuLaunchKernelEx(&config, empty, nullptr, nullptr));
    }
  }
  attribute = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  attribute.value.clusterDim = {1, 1, 1};
  SHOW(cudaLaunchKernelExC((cudaLaunchConfig_t*)&config, (void*)put, arguments));
  SHOW(word_at(word));
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(refusals), TOPIC(modules), TOPIC(options), TOPIC(linking),
                          TOPIC(function_attributes), TOPIC(occupancy), TOPIC(launches)});
}
