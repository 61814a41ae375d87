#pragma once

#include <cstdint>
#include <string>

#include "support/among.h"

// What a call of NCCL asks for. The numbers are those of its documented interface.

namespace warpglass::api::nccl {

enum Status { SystemError = 2, InvalidArgument = 4, InvalidUsage, RemoteError };

enum class Type { I8, U8, I32, U32, I64, U64, F16, F32, F64, Bf16, E4M3, E5M2, Count };

/// A program's own operations are numbered from `ScaledSum` on.
enum class Reduction { Sum, Product, Max, Min, Average, ScaledSum };

enum class Function {
  AllReduce,
  Reduce,
  ReduceScatter,
  Broadcast,
  AllGather,
  Gather,
  Scatter,
  AllToAll,
  Send,
  Receive,
};

/// Plain data, which the ranks compare.
struct Signature {
  Function function{};
  Type type{};
  uint64_t count = 0;  ///< The elements of one block; some buffers hold a block for each rank.
  Reduction reduction{};
  int root = 0;  ///< Or the peer.

  bool operator==(const Signature&) const = default;

  bool reduces() const {
    return is_among(function, Function::AllReduce, Function::Reduce, Function::ReduceScatter);
  }
  bool is_collective() const { return !is_among(function, Function::Send, Function::Receive); }
  uint64_t block_bytes() const;
  /// How many blocks a rank's buffers hold.
  unsigned blocks_sent(int rank, int ranks) const;
  unsigned blocks_received(int rank, int ranks) const;
  /// Whether another rank's call is the counterpart of this one.
  bool matches(const Signature& other) const;

  const char* name() const;
  /// "1024 x f32, sum"
  std::string shape() const;
};

unsigned bytes_of(Type type);

}  // namespace warpglass::api::nccl
