#include "ptx/type_lists.h"

#include <algorithm>
#include <initializer_list>

namespace warpglass::ptx {
namespace {

using enum Type;
using Types = uint64_t;  ///< A bit for each type.

constexpr Types any_of(auto... types) { return ((Types{1} << static_cast<unsigned>(types)) | ...); }

constexpr Types kAny = ~Types{0};
constexpr Types kWords = any_of(U32, S32);
constexpr Types kWide = kWords | any_of(U64, S64);
constexpr Types kIntegers = kWide | any_of(U16, S16);
constexpr Types kBits = any_of(B16, B32, B64);
constexpr Types kFloats = any_of(F32, F64);
constexpr Types kHalves = any_of(F16, F16x2, BF16, BF16x2);
constexpr Types kScalars = kIntegers | kBits | kFloats;
constexpr Types kAddresses = any_of(U32, U64);

bool are(const Mnemonic& mnemonic, std::initializer_list<Types> allowed) {
  return std::ranges::equal(mnemonic.types, allowed,
                            [](Type type, Types each) { return (any_of(type) & each) != 0; });
}

}  // namespace

bool has_known_types(const Mnemonic& mnemonic) {
  const auto is = [&](auto... allowed) { return are(mnemonic, {Types{allowed}...}); };
  const auto is_mixed = [&] { return is(any_of(F32), any_of(F16, BF16)); };
  // clang-format off
  switch (mnemonic.opcode) {
    using enum Opcode;
    case Add: return is(kIntegers | kFloats | kHalves | any_of(U16x2, S16x2)) || is_mixed();
    case Sub: return is(kIntegers | kFloats | kHalves) || is_mixed();
    case Fma: return is(kFloats | kHalves) || is_mixed();
    case Mul: return is(kIntegers | kFloats | kHalves);
    case Min: case Max: return is(kIntegers | kFloats | kHalves | any_of(U16x2, S16x2));
    case Abs: case Neg: return is(any_of(S16, S32, S64) | kFloats | kHalves);
    case Mad: case Div: return is(kIntegers | kFloats);
    case Rem: case Sad: return is(kIntegers);
    case Addc: case Subc: case Madc: case Bfe: case Bfind: return is(kWide);
    case Mul24: case Mad24: case Szext: return is(kWords);
    case Dp2a: case Dp4a: return is(kWords, kWords);
    case Copysign: case Testp: case Rcp: case Sqrt: case Rsqrt: return is(kFloats);
    case Sin: case Cos: case Lg2: return is(any_of(F32));
    case Ex2: case Tanh: return is(any_of(F32) | kHalves);
    case And: case Or: case Xor: case Not: return is(kBits | any_of(Pred));
    case Cnot: case Shl: return is(kBits);
    case Shr: return is(kBits | kIntegers);
    case Bfi: case Brev: case Clz: case Popc: case Match: return is(any_of(B32, B64));
    case Activemask: case Bmsk: case Fns: case Lop3: case Prmt: case Shf: case Shfl:
      return is(any_of(B32));
    case Vote: return is(any_of(B32, Pred));
    case Redux: return is(kWords | any_of(B32, F32));
    case Selp: return is(kScalars);
    case Setp: return is(kScalars | kHalves);
    case Set: return is(kIntegers | any_of(F32) | kHalves, kScalars | kHalves);
    case Slct: return is(kScalars, any_of(S32, F32));
    case Cvta: case Alloca: case Stacksave: case Stackrestore: case Mapa: case Getctarank:
      return is(kAddresses);
    case Nanosleep: return is(any_of(U32));
    case Mov: case Ld: case Ldu: case St: case Atom: case Red: return is(kAny);
    case Cvt: return is(kAny, kAny) || (mnemonic.has("pack") && is(kAny, kAny, any_of(B32)));
    case Bar: case Barrier: return mnemonic.has("red") ? is(any_of(U32, Pred)) : is();
    case Bra: case Brx: case Brkpt: case Call: case Ret: case Exit: case Trap: case Membar:
    case Fence: case Elect: case Isspacep: case Prefetch: case Prefetchu: case Discard:
    case Applypriority: case Griddepcontrol: case Pmevent:
      return is();
    case Vadd: case Vsub: case Vabsdiff: case Vmin: case Vmax: case Vshl: case Vshr: case Vmad:
    case Vadd2: case Vsub2: case Vavrg2: case Vabsdiff2: case Vmin2: case Vmax2:
    case Vadd4: case Vsub4: case Vavrg4: case Vabsdiff4: case Vmin4: case Vmax4:
      return is(kWords, kWords, kWords);
    case Vset: case Vset2: case Vset4: return is(kWords, kWords);
    case Tex: case Tld4: return is(kAny, any_of(S32, F32));
    case Txq: case Suq: case Suld: case Sust: case Sured: case Movmatrix: case Ldmatrix:
    case Stmatrix: case Createpolicy: case Setmaxnreg:
      return is(kAny);
    case Mbarrier: case Cp: case Istypep: return mnemonic.types.size() <= 1;
    case Mma: case Wmma: case Wgmma: case Tcgen05: case Tensormap: case Multimem:
    case Clusterlaunchcontrol:
      return true;
  }
  // clang-format on
  return false;
}

}  // namespace warpglass::ptx
