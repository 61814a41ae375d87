#include "api/entry/function_stores.h"

#include <link.h>
#include <ucontext.h>

#include <array>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

#include "api/entry/capstone.h"
#include "support/among.h"
#include "support/imports.h"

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
/// These store to their first argument as many bytes as their third says.
constexpr auto kStoringFunctions = std::to_array<std::string_view>({"memcpy", "memmove", "memset"});
constexpr std::string_view kEndsProcess = "__stack_chk_fail";

/// The symbol whose address the dynamic linker puts in a slot, or nothing.
std::string_view symbol_for(uint64_t slot) {
  Dl_info info{};
  link_map* object = nullptr;
  if (::dladdr1(reinterpret_cast<void*>(slot), &info, reinterpret_cast<void**>(&object),
                RTLD_DL_LINKMAP) == 0)
    return {};
  const std::vector<Import> imports = imports_of(object->l_addr, object->l_ld);
  const auto found = std::ranges::find(imports, slot, &Import::slot);
  return found != imports.end() ? found->name : std::string_view();
}

bool is_quiet_import(std::string_view name) {
  return name == kEndsProcess || std::ranges::count(kQuietFunctions, name) != 0 ||
         std::ranges::any_of(kQuietPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

/// The operand outside the stack that an instruction may store to, or null.
const cs_x86_op* stored_operand(const Disassembler& code, bool has_frame_pointer) {
  const unsigned id = code.instruction().id;
  const std::span<const cs_x86_op> operands = code.operands();
  if (operands.empty() || is_among(id, X86_INS_CMP, X86_INS_TEST, X86_INS_PUSH, X86_INS_NOP))
    return nullptr;
  const auto is_outside = [&](const cs_x86_op& operand) {
    return operand.type == X86_OP_MEM && operand.mem.base != X86_REG_RSP &&
           !(has_frame_pointer && operand.mem.base == X86_REG_RBP);
  };
  if (is_outside(operands.front())) return &operands.front();
  return id == X86_INS_XCHG && is_outside(operands.back()) ? &operands.back() : nullptr;
}

/// Its number in `ucontext_t`. Empty for any but a whole general register, or none.
std::optional<int> number_of(x86_reg name) {
  static const auto& kNumbers =
      *new std::map<x86_reg, int>{{X86_REG_RAX, REG_RAX},
                                  {X86_REG_RBX, REG_RBX},
                                  {X86_REG_RCX, REG_RCX},
                                  {X86_REG_RDX, REG_RDX},
                                  {X86_REG_RSI, REG_RSI},
                                  {X86_REG_RDI, REG_RDI},
                                  {X86_REG_RBP, REG_RBP},
                                  {X86_REG_RIP, REG_RIP},
                                  {X86_REG_R8, REG_R8},
                                  {X86_REG_R9, REG_R9},
                                  {X86_REG_R10, REG_R10},
                                  {X86_REG_R11, REG_R11},
                                  {X86_REG_R12, REG_R12},
                                  {X86_REG_R13, REG_R13},
                                  {X86_REG_R14, REG_R14},
                                  {X86_REG_R15, REG_R15},
                                  {X86_REG_INVALID, check::StoreForm::kNoRegister}};
  const auto found = kNumbers.find(name);
  return found != kNumbers.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<check::StoreForm> form_of(const cs_x86_op& operand, const cs_insn& instruction) {
  const std::optional<int> base = number_of(operand.mem.base);
  const std::optional<int> index = number_of(operand.mem.index);
  if (!base || !index || is_among(operand.mem.segment, X86_REG_FS, X86_REG_GS)) return std::nullopt;
  return check::StoreForm{*base, *index, operand.mem.scale,
                          operand.mem.disp + (base == REG_RIP ? instruction.size : 0),
                          operand.size};
}

std::optional<check::StoreForms> find_stores(uint64_t function) {
  Disassembler code;
  check::StoreForms stores;
  using Point = std::pair<uint64_t, bool>;  // And whether `rbp` points into the stack there.
  std::set<Point> seen;
  for (std::vector<Point> pending{{function, false}}; !pending.empty();) {
    auto [address, has_frame_pointer] = pending.back();
    pending.pop_back();
    if (!seen.emplace(address, has_frame_pointer).second) continue;
    if (seen.size() > kMostInstructions || !code.decode(address) || code.is_in(CS_GRP_INT))
      return std::nullopt;
    const unsigned id = code.instruction().id;
    if (code.is_in(CS_GRP_RET) || is_among(id, X86_INS_UD2, X86_INS_HLT)) continue;
    const std::span<const cs_x86_op> operands = code.operands();
    if (code.is_in(CS_GRP_CALL) || code.is_in(CS_GRP_JUMP)) {
      const cs_x86_op& target = operands.front();
      if (target.type == X86_OP_IMM) {
        pending.emplace_back(target.imm, has_frame_pointer && id != X86_INS_CALL);
      } else if (target.type != X86_OP_MEM || target.mem.base != X86_REG_RIP) {
        return std::nullopt;
      } else if (const std::string_view name = symbol_for(address + target.mem.disp);
                 std::ranges::count(kStoringFunctions, name) != 0) {
        stores[code.instruction().address] = {.base = REG_RDI, .length = REG_RDX};
      } else if (!is_quiet_import(name)) {
        return std::nullopt;
      }
      if (id == X86_INS_JMP) continue;
    } else if (const cs_x86_op* stored = stored_operand(code, has_frame_pointer)) {
      const std::optional<check::StoreForm> form = form_of(*stored, code.instruction());
      if (!form) return std::nullopt;
      stores[code.instruction().address] = *form;
    } else if (id != X86_INS_PUSH && !operands.empty() && operands[0].type == X86_OP_REG &&
               operands[0].reg == X86_REG_RBP) {
      has_frame_pointer =
          id == X86_INS_MOV && operands[1].type == X86_OP_REG && operands[1].reg == X86_REG_RSP;
    }
    pending.emplace_back(address, has_frame_pointer);
  }
  return stores;
}

}  // namespace

const check::StoreForms* stores_of(const void* function) {
  static std::mutex mutex;
  static auto& known = *new std::map<const void*, std::optional<check::StoreForms>>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(function);
  if (is_new) entry->second = find_stores(reinterpret_cast<uint64_t>(function));
  return entry->second ? &*entry->second : nullptr;
}

}  // namespace warpglass::api
