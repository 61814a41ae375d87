#pragma once

#include <cstdint>
#include <optional>

// What a form of an instruction does. It is worked out once for each spelling, and every later pass
// reads it in place of opcodes and modifiers. Only decoders and native code, which give an
// instruction its meaning, look at those.

namespace warpglass::ptx {

struct Mnemonic;

enum class Class : uint8_t {
  Compute,   ///< A function of one lane's registers, special registers and carry flag.
  Query,     ///< Asks about an address, an image or the stack, and accesses no memory.
  Exchange,  ///< Between the lanes of a warp.
  Product,   ///< Of matrices.
  Load,
  Store,
  Atomic,
  Copy,        ///< From memory to memory, asynchronously.
  Mbarrier,    ///< `Effects::signal` says what it does to one.
  Commit,      ///< Closes a group of asynchronous work.
  AwaitGroup,  ///< Waits for all but as many groups as its operand says.
  AwaitAll,    ///< Commits, and waits for every group.
  Fence,
  WarpBarrier,
  BlockBarrier,
  ClusterBarrier,
  Branch,
  Call,
  Exit,  ///< From a function or the kernel.
  Sleep,
  Prefetch,
  Hint,  ///< Changes no register and no memory.
};

/// What becomes of the first operand. Every other operand is only read.
enum class Role : uint8_t { Read, Written, ReadAndWritten };

/// What the result depends on besides the operands.
enum class Variation : uint8_t {
  Nothing,
  Constants,  ///< Memory that is the same throughout a launch.
  Memory,     ///< Memory that every thread of a block sees alike.
  Lane,       ///< Anything that may differ from lane to lane.
};

/// Of PTX's memory model.
enum class Order : uint8_t {
  Weak,
  Volatile,
  Unstated,  ///< An atomic or an mbarrier's operation that names none.
  Relaxed,
  Acquire,
  Release,
  AcquireRelease,
  Sequential,
};
enum class Scope : uint8_t { Block, Cluster, Device, System };

/// The path to memory that an access takes, or that a fence orders with the generic one.
enum class Proxy : uint8_t { Generic, Async, Texture, TensorMap, Alias };

enum class Caching : uint8_t {
  Normal,
  OnlyInL2,  ///< `.cg`
  Never,     ///< `.cv`
  ReadOnly,  ///< `.nc`: the kernel promises not to write the data.
};

enum class Update : uint8_t { None, Add, Wrap, MinMax, Bitwise, Exchange, CompareAndSwap };

/// What is done to an mbarrier, to a block's or a cluster's barrier, or to a neighbouring launch.
enum class Signal : uint8_t {
  None,
  Initialise,
  Invalidate,
  Arrive,
  ArriveAndWait,
  ArriveAfterCopies,
  ExpectBytes,
  CompleteBytes,
  Test,
  Wait,  ///< For an mbarrier, up to a time limit.
};

/// Each thread commits and awaits these kinds of asynchronous work apart.
enum class Group : uint8_t { None, Copies, BulkCopies, Products };

/// Which lanes must come together at it.
enum class Meeting : uint8_t {
  None,
  Members,  ///< Those that a mask names, or at a barrier all, from wherever they are.
  Aligned,  ///< The whole warp, at this very instruction.
};

/// The operands that are addresses, by what is done there.
struct Addresses {
  std::optional<uint8_t> read;
  std::optional<uint8_t> written;
  std::optional<uint8_t> mbarrier;
};

struct MatrixShape {
  uint16_t m;
  uint16_t n;
  uint16_t k;
  bool is_sparse;

  uint32_t multiply_adds() const { return uint32_t{m} * n * k; }
};

/// The properties of arithmetic that compilers and checkers care about.
struct Arithmetic {
  enum class Part : uint8_t { Low, High, Wide };

  Part part;  ///< Of a product.
  bool reads_carry;
  bool writes_carry;
  bool is_slow;  ///< A quotient, a root, a transcendental or a matrix product.
  bool is_approximate;
  bool flushes;  ///< Subnormal numbers, to zero.
  bool saturates;
  bool rounds_to_integer;
  bool tests_equality;
};

/// No member has a default, so that a form cannot be half known.
struct Effects {
  Class kind;
  Role first_operand;
  Variation variation;
  Meeting meeting;
  Addresses addresses;
  Order order;
  Scope scope;
  Proxy proxy;
  Caching caching;
  Update update;
  Signal signal;
  Group group;
  bool awaits_only_reads;  ///< `.read`: the copies of its groups may still be writing.
  bool is_bulk;            ///< One thread moves a whole range or a tensor's box.
  bool is_tensor;          ///< A tensor map describes the global side of the copy.
  /// Its shared addresses may lie in other blocks of the cluster, as generic ones always may.
  bool reaches_cluster;
  Arithmetic arithmetic;
  std::optional<MatrixShape> matrix;  ///< Of a product, or of the one that a fragment is for.

  bool reads_memory() const { return addresses.read.has_value(); }
  bool writes_memory() const { return addresses.written.has_value(); }
  bool accesses_memory() const { return reads_memory() || writes_memory() || addresses.mbarrier; }
  /// Whether it may meet another thread's access without a data race.
  bool is_strong() const { return order != Order::Weak || caching == Caching::Never; }
  bool acquires() const { return order == Order::Acquire || orders_both_ways(); }
  bool releases() const { return order == Order::Release || orders_both_ways(); }
  bool orders_both_ways() const {
    return order == Order::AcquireRelease || order == Order::Sequential;
  }
  bool tests_mbarrier() const {
    return kind == Class::Mbarrier && (signal == Signal::Test || signal == Signal::Wait);
  }
  /// The two forms of `griddepcontrol`.
  bool awaits_earlier_launch() const { return kind == Class::Hint && signal == Signal::Wait; }
  bool releases_later_launch() const { return kind == Class::Hint && signal == Signal::Arrive; }
  /// Whether it returns something that another thread may be changing.
  bool polls() const {
    const bool reads = kind == Class::Load || kind == Class::Atomic;
    return (reads && first_operand == Role::Written && is_strong()) || tests_mbarrier();
  }
  /// Whether it is a branch, a return, an exit or a trap, and so ends a basic block.
  bool ends_block() const { return kind == Class::Branch || kind == Class::Exit; }
};

/// From the mnemonic's opcode, types, modifiers and state space.
Effects resolve_effects(const Mnemonic& mnemonic);

}  // namespace warpglass::ptx
