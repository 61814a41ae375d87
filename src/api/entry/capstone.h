#pragma once

#include <capstone/capstone.h>
#include <dlfcn.h>

#include <algorithm>
#include <span>

#include "support/error.h"

namespace warpglass::api {

/// Loaded only when it is needed, since it would slow the start of every program.
template <class Function>
Function* capstone_function(const char* name) {
  static void* const library = ::dlopen("libwarpglass_capstone.so", RTLD_LAZY | RTLD_LOCAL);
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr)
    fail("cannot look at the program's own code; install libcapstone{}", CS_API_MAJOR);
  return reinterpret_cast<Function*>(function);
}

#define CAPSTONE(name) capstone_function<decltype(name)>(#name)

/// Reads the program's machine code, an instruction at a time.
class Disassembler {
 public:
  Disassembler() {
    if (CAPSTONE(cs_open)(CS_ARCH_X86, CS_MODE_64, &handle_) != CS_ERR_OK) throw std::bad_alloc();
    CAPSTONE(cs_option)(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    instruction_ = CAPSTONE(cs_malloc)(handle_);
  }
  Disassembler(const Disassembler&) = delete;
  ~Disassembler() {
    free_(instruction_, 1);
    close_(&handle_);
  }

  /// Moves `address` past the instruction. False if there is none.
  bool decode(uint64_t& address) {
    constexpr size_t kLongestInstruction = 15;
    const auto* code = reinterpret_cast<const uint8_t*>(address);
    size_t size = kLongestInstruction;
    return decode_(handle_, &code, &size, &address, instruction_);
  }

  csh handle() const { return handle_; }
  const cs_insn& instruction() const { return *instruction_; }
  std::span<const cs_x86_op> operands() const {
    return {instruction_->detail->x86.operands, instruction_->detail->x86.op_count};
  }
  bool is_in(cs_group_type group) const {
    const cs_detail& detail = *instruction_->detail;
    return std::ranges::count(std::span(detail.groups, detail.groups_count), group) > 0;
  }

 private:
  decltype(&cs_disasm_iter) decode_ = CAPSTONE(cs_disasm_iter);
  decltype(&cs_free) free_ = CAPSTONE(cs_free);
  decltype(&cs_close) close_ = CAPSTONE(cs_close);
  csh handle_ = 0;
  cs_insn* instruction_ = nullptr;
};

}  // namespace warpglass::api
