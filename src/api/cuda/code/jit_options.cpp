#include "api/cuda/code/jit_options.h"

#include "api/cuda/context.h"
#include "support/error.h"

namespace warpglass::api {

JitOptions::JitOptions(unsigned count, const CUjit_option* names, void** values) {
  require(count == 0 || (names != nullptr && values != nullptr));
  for (unsigned i = 0; i < count; ++i) read(names[i], values[i]);
  information_.write("");
  errors_.write("");
}

void JitOptions::read(CUjit_option name, void*& value) {
  const auto number = static_cast<unsigned>(reinterpret_cast<uintptr_t>(value));
  switch (name) {
    case CU_JIT_ERROR_LOG_BUFFER: errors_.buffer = static_cast<char*>(value); break;
    case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: errors_ = {errors_.buffer, number, &value}; break;
    case CU_JIT_INFO_LOG_BUFFER: information_.buffer = static_cast<char*>(value); break;
    case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES:
      information_ = {information_.buffer, number, &value};
      break;
    case CU_JIT_WALL_TIME: value = nullptr; break;
    case CU_JIT_MAX_REGISTERS: assembler_.max_registers = number; break;
    case CU_JIT_THREADS_PER_BLOCK:
    case CU_JIT_MAX_THREADS_PER_BLOCK: assembler_.max_threads = number; break;
    case CU_JIT_OPTIMIZATION_LEVEL:
    case CU_JIT_FMA: assembler_.fuses &= number != 0; break;
    case CU_JIT_GENERATE_DEBUG_INFO: assembler_.fuses &= number == 0; break;
    case CU_JIT_CACHE_MODE: require(number <= CU_JIT_CACHE_OPTION_CA); break;
    case CU_JIT_TARGET:
      // The upper half says which features of the architecture may be used.
      require(ptx::Target{number & 0xffff}.cubin_runs_on(the_gpu().compute_capability()),
              CUDA_ERROR_INVALID_SOURCE);
      break;
    case CU_JIT_GLOBAL_SYMBOL_COUNT:
      if (number != 0) fail<Unsupported>("device symbols cannot be given host addresses");
      break;
    default: require(name >= 0 && name < CU_JIT_NUM_OPTIONS);  // The rest change no result.
  }
}

void JitOptions::apply_to(ptx::AssemblerOptions& options) const {
  if (assembler_.max_registers != 0) options.max_registers = assembler_.max_registers;
  if (assembler_.max_threads != 0) options.max_threads = assembler_.max_threads;
  options.fuses &= assembler_.fuses;
}

void JitOptions::Log::write(const std::string& text) const {
  if (buffer == nullptr || size == 0) return;
  const size_t written = text.copy(buffer, size - 1);
  buffer[written] = '\0';
  *length = reinterpret_cast<void*>(written);
}

}  // namespace warpglass::api
