#include "api/nccl/signature.h"

#include <fmt/core.h>

#include <array>

#include "support/among.h"

namespace warpglass::api::nccl {
namespace {

constexpr std::array kTypeBytes{1U, 1U, 4U, 4U, 8U, 8U, 2U, 4U, 8U, 2U, 1U, 1U};
constexpr std::array kTypeNames{"i8",  "u8",  "i32", "u32",  "i64",  "u64",
                                "f16", "f32", "f64", "bf16", "e4m3", "e5m2"};
constexpr std::array kReductionNames{"sum", "product", "max", "min", "average", "scaled sum"};
constexpr std::array kFunctionNames{
    "ncclAllReduce", "ncclReduce",  "ncclReduceScatter", "ncclBroadcast", "ncclAllGather",
    "ncclGather",    "ncclScatter", "ncclAlltoAll",      "ncclSend",      "ncclRecv"};

using enum Function;

}  // namespace

unsigned bytes_of(Type type) { return kTypeBytes.at(static_cast<size_t>(type)); }

uint64_t Signature::block_bytes() const { return count * bytes_of(type); }

unsigned Signature::blocks_sent(int rank, int ranks) const {
  if (function == Receive || (is_among(function, Broadcast, Scatter) && rank != root)) return 0;
  return is_among(function, ReduceScatter, Scatter, AllToAll) ? ranks : 1;
}

unsigned Signature::blocks_received(int rank, int ranks) const {
  if (function == Send || (is_among(function, Reduce, Gather) && rank != root)) return 0;
  return is_among(function, AllGather, Gather, AllToAll) ? ranks : 1;
}

bool Signature::matches(const Signature& other) const {
  if (reduces()) return *this == other;
  // What is only moved may be described as any type.
  return block_bytes() == other.block_bytes() &&
         (!is_collective() || (function == other.function && root == other.root));
}

const char* Signature::name() const { return kFunctionNames.at(static_cast<size_t>(function)); }

std::string Signature::shape() const {
  std::string text = fmt::format("{} x {}", count, kTypeNames.at(static_cast<size_t>(type)));
  if (reduces()) text += fmt::format(", {}", kReductionNames.at(static_cast<size_t>(reduction)));
  if (is_among(function, Reduce, Gather, Send)) text += fmt::format(", to rank {}", root);
  if (is_among(function, Broadcast, Scatter, Receive)) text += fmt::format(", from rank {}", root);
  return text;
}

}  // namespace warpglass::api::nccl
