#pragma once

#include <fmt/format.h>

#include <random>
#include <string>

namespace warpglass::native::testing {

/// Writes a race-free kernel for `KernelRun`, with nested divergence, loops, barriers, shuffles and
/// addresses that wrap. Each thread ends by folding its registers into its own word of the buffer.
/// The buffer has `kWords`; those from `kTable` on are only read.
class RandomProgram {
 public:
  static constexpr uint32_t kTable = 1024;
  static constexpr uint32_t kWords = 8192;

  /// What it calls.
  static constexpr const char* kFunctions = R"(
    .func (.param .align 8 .b8 out[8]) leaf(.param .align 8 .b8 in[16]) {
      .reg .pred %p; .reg .b32 %a, %b, %c; .reg .b64 %wide;
      ld.param.v2.b32 {%a, %b}, [in]; ld.param.s16 %c, [in+8];
      again: mad.lo.u32 %a, %a, 33, %c; shr.u32 %b, %b, 7; and.b32 %c, %a, 3;
      mov.b64 %wide, {%a, %b}; st.param.b64 [out], %wide;
      setp.eq.u32 %p, %c, 1; @%p ret;
      setp.ne.u32 %p, %b, 0; @%p bra again;
    }
    .func (.param .align 8 .b8 out[8]) outer(.param .align 8 .b8 in[16]) {
      .reg .pred %p; .reg .b32 %a, %b; .reg .b64 %wide;
      .param .align 8 .b8 on[16]; .param .align 8 .b8 back[8];
      ld.param.v2.b32 {%a, %b}, [in]; ld.param.b64 %wide, [in+8];
      st.param.v2.b32 [on], {%b, %a}; st.param.b64 [on+8], %wide;
      setp.lt.u32 %p, %a, 40; @!%p call (back), leaf, (on); @!%p ld.param.b32 %a, [back];
      st.param.b32 [out], %a;
    }
    .func (.param .align 8 .b8 out[8]) with_stack(.param .align 8 .b8 in[16]) {
      .reg .b32 %a; .local .b32 kept;
      ld.param.b32 %a, [in+4]; st.local.b32 [kept], %a; ld.local.b32 %a, [kept];
      st.param.b32 [out], %a;
    })";

  explicit RandomProgram(uint32_t seed) : random_(seed) {
    emit(".shared .u32 tile[256]; .local .u32 own[4];");
    emit("st.local.v4.u32 [own], {{1, 2, 3, 4}};");
    for (unsigned i = 1; i <= kRegisters; ++i) {
      emit("mov.u32 %r{}, {};", i,
           pick({"%tid_x", "%block", "%tid.x", "%tid.y", "%laneid", "7", "0xfffffff0",
                 "0x7ffffff8"}));
      emit("mov.u64 %rd{0}, {1}; mov.b32 %f{0}, %r{0}; cvt.rn.f64.u32 %fd{0}, %r{0};", i,
           below(100));
    }
    statements(12, 0);
    emit("mov.u32 %r20, 0;");
    for (unsigned i = 1; i <= kRegisters; ++i) {
      if (below(3) == 0) continue;
      emit(
          "mad.lo.u32 %r20, %r20, 31, %r{0}; mov.b32 %r21, %f{0}; mad.lo.u32 %r20, %r20, 31, %r21;",
          i);
      for (const char* wide : {"rd", "fd"}) {
        emit(
            "mov.b64 {{%r21, %r22}}, %{}{}; mad.lo.u32 %r20, %r20, 31, %r21; mad.lo.u32 %r20, "
            "%r22, 77, %r20;",
            wide, i);
      }
    }
    emit("st.global.u32 [%mine], %r20;");
  }

  const std::string& text() const { return text_; }

 private:
  static constexpr unsigned kRegisters = 6;

  template <class... Args>
  void emit(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  unsigned below(unsigned limit) { return random_() % limit; }
  std::string pick(std::initializer_list<const char*> choices) {
    return choices.begin()[below(choices.size())];
  }
  std::string reg(const char* prefix) {
    return fmt::format("%{}{}", prefix, 1 + below(kRegisters));
  }
  std::string word() {
    return below(3) != 0 ? reg("r")
                         : pick({"1", "2", "3", "5", "15", "16", "31", "60", "32", "-1", "-32"});
  }

  void condition(const char* predicate) {
    emit("and.b32 %r21, {}, 63; setp.{}.u32 {}, %r21, {};", reg("r"), pick({"lt", "ge", "ne"}),
         predicate, 1 + below(40));
  }

  void integer_arithmetic() {
    switch (below(7)) {
      case 0: return emit("mad.lo.s32 {}, {}, {}, {};", reg("r"), reg("r"), word(), word());
      case 1:
        return emit("mul.wide.{} {}, {}, {};", pick({"s32", "u32"}), reg("rd"), reg("r"), word());
      case 2: return emit("cvt.{} {}, {};", pick({"s64.s32", "u64.u32"}), reg("rd"), reg("r"));
      case 3:
        return emit("{}.s64 {}, {}, {};", pick({"add", "sub"}), reg("rd"), reg("rd"), reg("rd"));
      case 4: return emit("cvt.u32.u64 {}, {};", reg("r"), reg("rd"));
      default:
        return emit("{} {}, {}, {};",
                    pick({"add.s32", "sub.s32", "mul.lo.s32", "and.b32", "shl.b32", "shr.u32",
                          "shr.s32", "xor.b32", "or.b32", "div.s32", "rem.u32", "mul24.lo.s32"}),
                    reg("r"), reg("r"), word());
    }
  }

  void float_arithmetic() {
    switch (below(6)) {
      case 0: return emit("mov.b32 {}, {};", reg("f"), reg("r"));
      case 1: return emit("mov.b64 {}, {{{}, {}}};", reg("fd"), reg("r"), reg("r"));
      case 2:
        return emit("{}.f32 {}, {};", pick({"mov", "neg", "sqrt.rn", "ex2.approx.ftz"}), reg("f"),
                    reg("f"));
      case 3:
        return emit("{}.f64 {}, {}, {};", pick({"add", "mul", "div.rn", "max"}), reg("fd"),
                    reg("fd"), reg("fd"));
      default:
        return emit("{}.f32 {}, {}, {};", pick({"add", "sub.ftz", "mul", "div.rn", "min"}),
                    reg("f"), reg("f"), reg("f"));
    }
  }

  void load() {
    switch (below(3)) {
      case 0:
        emit("and.b32 %r21, {}, 1023; mad.wide.u32 %rd20, %r21, {}, %data;", reg("r"),
             pick({"8", "16", "24"}));
        return emit("ld.global.v2.u32 {{{}, %r22}}, [%rd20+{}];", reg("r"), 4 * kTable);
      case 1:
        emit(
            "sub.u32 %r21, %tid_x, {0}; mad.wide.u32 %rd20, %r21, {1}, %data; setp.ge.u32 %p9, "
            "%tid_x, {0};",
            below(9), pick({"4", "12"}));
        return emit("@%p9 ld.global.{} {}, [%rd20+{}];", pick({"u32", "s16", "u8"}), reg("r"),
                    4 * kTable);
      default:
        emit("and.b32 %r21, {}, 12; mov.u32 %r22, own; add.u32 %r22, %r22, %r21;", reg("r"));
        return emit("st.local.u32 [%r22], {}; ld.local.u32 {}, [own+4];", reg("r"), reg("r"));
    }
  }

  /// Splits a thread's number into a row and a column, as a tiled kernel does. Each step has a
  /// register of its own, as nvcc gives it, so that it keeps its shape.
  void tiled_load() {
    const auto step = [&](const std::string& opcode, const auto& first, const auto& second) {
      std::string result = fmt::format("%step{}", labels_++);
      emit(".reg .b32 {0}; {1} {0}, {2}, {3};", result, opcode, first, second);
      return result;
    };
    const unsigned bits = 3 + below(2);
    const unsigned scale = below(3);
    const auto thread = step("shl.b32", pick({"%tid_x", "%tid.x", "%laneid"}), scale);
    const auto row = step("shr.u32", thread, bits + scale);
    const auto start = step("mul.lo.u32", row, pick({"64", "128", "3"}));
    const auto remainder = step("and.b32", thread, ((1 << bits) - 1) << scale);
    const auto column = step("shr.s32", remainder, below(scale + 2));
    const auto sum = step(pick({"add.u32", "or.b32", "xor.b32"}), start, column);
    const auto index = step(pick({"or.b32", "xor.b32"}), sum, pick({"0", "1", "64"}));
    emit(".reg .b64 {0}_at; mad.wide.u32 {0}_at, {0}, 4, %data;", index);
    for (unsigned i = 0; i < 4; ++i)
      emit("ld.global.u32 {}, [{}_at+{}];", reg("r"), index, 4 * (kTable + i));
  }

  void exchange() {
    if (below(3) == 0) {
      condition("%p5");
      if (below(2) == 0)
        return emit("bar.red.popc.u32 {}, 0, {};", reg("r"), pick({"%p5", "!%p5"}));
      emit("bar.red.{}.pred %p5, 0, %p5;", pick({"and", "or"}));
      return emit("selp.u32 {}, {}, 9, %p5;", reg("r"), reg("r"));
    }
    if (below(2) == 0)
      return emit("shfl.sync.{}.b32 {}, {}, {}, {}, -1;", pick({"bfly", "up", "down", "idx"}),
                  reg("r"), reg("r"), word(), pick({"31", "0", "0x181f", "0x1000"}));
    emit(
        "mov.u32 %r22, tile; mad.lo.u32 %r21, %tid_x, 4, %r22; st.shared.u32 [%r21], {}; bar.sync "
        "0;",
        reg("r"));
    emit("ld.shared.u32 {}, [%r21+{}]; bar.sync 0;", reg("r"), 4 * below(40));
  }

  void call() {
    const std::string result = reg("r");
    emit("{{ .param .align 8 .b8 in[16]; .param .align 8 .b8 out[8];");
    emit("st.param.v2.b32 [in], {{{}, {}}}; st.param.f64 [in+8], {};", reg("r"), word(), reg("fd"));
    emit("call.uni (out), {}, (in);", pick({"leaf", "outer", "with_stack"}));
    emit("ld.param.{} {}, [out]; }}", pick({"u32", "s8", "u16"}), result);
  }

  void branch(unsigned depth) {
    const unsigned label = labels_++;
    condition("%p1");
    emit("@%p1 bra else{};", label);
    statements(3, depth + 1);
    emit("bra end{0}; else{0}:", label);
    statements(below(3), depth + 1);
    emit("end{}:", label);
  }

  void loop(unsigned depth) {
    const unsigned label = labels_++;
    const bool is_uniform = depth == 0 && below(2) == 0;
    emit("and.b32 %r{}, {}, 3; loop{}:", 30 + loops_, is_uniform ? "%block" : reg("r"), label);
    ++loops_;
    statements(3, is_uniform && loops_ < 3 ? depth : depth + 1);
    --loops_;
    if (!is_uniform && below(2) == 0) {
      condition("%p2");
      emit("@%p2 bra out{};", label);
    }
    emit("sub.s32 %r{0}, %r{0}, 1; setp.ge.s32 %p3, %r{0}, 0; @%p3 bra loop{1}; out{1}:",
         30 + loops_, label);
  }

  void statements(unsigned count, unsigned depth) {
    for (unsigned i = 0; i < count; ++i) {
      const unsigned choice = below(depth < 3 ? 16 : 12);
      if (choice == 0) condition("%p4");
      if (choice == 0) emit("@%p4 add.s32 {}, {}, {};", reg("r"), reg("r"), word());
      if (choice >= 1 && choice <= 5) integer_arithmetic();
      if (choice == 6 || choice == 7) float_arithmetic();
      if (choice == 8 || choice == 9) below(3) == 0 ? tiled_load() : load();
      if (choice == 10 && depth == 0) exchange();
      if (choice == 11 && below(3) == 0)
        emit("{}", pick({"activemask.b32 %r1;", "alloca.u64 %rd21, 16;",
                         "activemask.b32 %r21; redux.sync.add.u32 %r2, %r3, %r21;"}));
      if (choice == 11 && below(2) == 0) call();
      if (choice == 12 || choice == 13) branch(depth);
      if (choice >= 14) loop(depth);
    }
  }

  std::mt19937 random_;
  std::string text_;
  unsigned labels_ = 0;
  unsigned loops_ = 0;
};

}  // namespace warpglass::native::testing
