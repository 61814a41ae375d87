#include "api/entry/quiet_function.h"

#include <link.h>

#include <array>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

#include "api/entry/capstone.h"
#include "support/among.h"

namespace warpglass::api {
namespace {

constexpr size_t kMostInstructions = 2000;

constexpr auto kQuietFunctions = std::to_array<std::string_view>(
    {"puts", "putchar", "printf", "__printf_chk", "fputs", "fputc", "fwrite", "fprintf",
     "__fprintf_chk", "fflush", "strlen", "sleep", "usleep", "nanosleep", "clock_gettime",
     "gettimeofday", "__errno_location"});
/// The output of `std::ostream`, and the clocks of `std::chrono`.
constexpr auto kQuietPrefixes = std::to_array<std::string_view>(
    {"_ZNSo", "_ZStls", "_ZSt16__ostream_insert", "_ZSt4endl", "_ZNSt6chrono3_V2"});
constexpr std::string_view kEndsProcess = "__stack_chk_fail";

/// The symbol whose address the dynamic linker puts in a slot, or nothing.
std::string_view symbol_for(uint64_t slot) {
  Dl_info info{};
  link_map* object = nullptr;
  if (::dladdr1(reinterpret_cast<void*>(slot), &info, reinterpret_cast<void**>(&object),
                RTLD_DL_LINKMAP) == 0)
    return {};
  std::map<Elf64_Sxword, uint64_t> tags;
  for (const Elf64_Dyn* entry = object->l_ld; entry->d_tag != DT_NULL; ++entry)
    tags[entry->d_tag] = entry->d_un.d_val;
  for (const auto& [table, size] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const Elf64_Rela& relocation : std::span(reinterpret_cast<const Elf64_Rela*>(tags[table]),
                                                  tags[size] / sizeof(Elf64_Rela))) {
      if (object->l_addr + relocation.r_offset != slot) continue;
      const auto* symbols = reinterpret_cast<const Elf64_Sym*>(tags[DT_SYMTAB]);
      return reinterpret_cast<const char*>(tags[DT_STRTAB]) +
             symbols[ELF64_R_SYM(relocation.r_info)].st_name;
    }
  }
  return {};
}

bool is_quiet_import(std::string_view name) {
  return name == kEndsProcess || std::ranges::count(kQuietFunctions, name) != 0 ||
         std::ranges::any_of(kQuietPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool may_store_outside_stack(const Disassembler& code, bool has_frame_pointer) {
  const unsigned id = code.instruction().id;
  if (is_among(id, X86_INS_CMP, X86_INS_TEST, X86_INS_PUSH, X86_INS_NOP)) return false;
  const auto is_outside = [&](const cs_x86_op& operand) {
    return operand.type == X86_OP_MEM && operand.mem.base != X86_REG_RSP &&
           !(has_frame_pointer && operand.mem.base == X86_REG_RBP);
  };
  const std::span<const cs_x86_op> operands = code.operands();
  return code.is_in(CS_GRP_INT) || (!operands.empty() && is_outside(operands.front())) ||
         (id == X86_INS_XCHG && is_outside(operands.back()));
}

bool follows_only_quiet_paths(uint64_t function) {
  Disassembler code;
  using Point = std::pair<uint64_t, bool>;  // And whether `rbp` points into the stack there.
  std::set<Point> seen;
  for (std::vector<Point> pending{{function, false}}; !pending.empty();) {
    auto [address, has_frame_pointer] = pending.back();
    pending.pop_back();
    if (!seen.emplace(address, has_frame_pointer).second) continue;
    if (seen.size() > kMostInstructions || !code.decode(address)) return false;
    const unsigned id = code.instruction().id;
    if (code.is_in(CS_GRP_RET) || is_among(id, X86_INS_UD2, X86_INS_HLT)) continue;
    const std::span<const cs_x86_op> operands = code.operands();
    if (code.is_in(CS_GRP_CALL) || code.is_in(CS_GRP_JUMP)) {
      const cs_x86_op& target = operands.front();
      if (target.type == X86_OP_IMM) {
        pending.emplace_back(target.imm, has_frame_pointer && id != X86_INS_CALL);
      } else if (target.type != X86_OP_MEM || target.mem.base != X86_REG_RIP ||
                 !is_quiet_import(symbol_for(address + target.mem.disp))) {
        return false;
      }
      if (id == X86_INS_JMP) continue;
    } else if (may_store_outside_stack(code, has_frame_pointer)) {
      return false;
    } else if (id != X86_INS_PUSH && !operands.empty() && operands[0].type == X86_OP_REG &&
               operands[0].reg == X86_REG_RBP) {
      has_frame_pointer =
          id == X86_INS_MOV && operands[1].type == X86_OP_REG && operands[1].reg == X86_REG_RSP;
    }
    pending.emplace_back(address, has_frame_pointer);
  }
  return true;
}

}  // namespace

bool is_quiet(const void* function) {
  static std::mutex mutex;
  static auto& known = *new std::map<const void*, bool>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(function);
  if (is_new) entry->second = follows_only_quiet_paths(reinterpret_cast<uint64_t>(function));
  return entry->second;
}

}  // namespace warpglass::api
