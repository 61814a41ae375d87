// The calls that move data, and the operations that they may apply to it.

#include <fmt/core.h>

#include <cstring>

#include "api/entry/binding.h"
#include "api/nccl/group.h"

namespace warpglass::api::nccl {
namespace {

using Address = CUdeviceptr;

constexpr int kFirstOwnOperation = static_cast<int>(Reduction::ScaledSum);
constexpr uint64_t kMostElements = uint64_t{1} << 48;

void expect(bool holds, const char* argument, int64_t value) {
  if (holds) return;
  refuse_with(InvalidArgument, fmt::format("{} did nothing: its {} cannot be {}",
                                           current_call().name, argument, value));
}

void check_type(Type type) {
  expect(type >= Type::I8 && type < Type::Count, "data type", static_cast<int>(type));
}

device::LibraryCall::Operand operand_at(Address address, uint64_t bytes, const char* role) {
  device::LibraryCall::Operand operand{{address}, {bytes}};
  if (bytes == 0 ||
      (operand.region.locate(the_device().memory(), operand.extent) && operand.region.allocation))
    return operand;
  refuse_pointer(address,
                 fmt::format("{} did nothing: its {} is {} bytes at {:#x}, {}", current_call().name,
                             role, bytes, address, describe_address(address)));
}

void settle_reduction(Request& request) {
  Signature& signature = request.signature;
  const Communicator& communicator = *request.communicator;
  const int operation = static_cast<int>(signature.reduction);
  if (signature.reduction == Reduction::Average && !is_integer(signature.type))
    request.factor = {signature.type, reciprocal(signature.type, communicator.ranks)};
  if (operation >= 0 && operation < kFirstOwnOperation) return;
  const auto own = communicator.factors.find(operation);
  expect(own != communicator.factors.end() && own->second.type == signature.type, "operation",
         operation);
  request.factor = own->second;
  signature.reduction = Reduction::ScaledSum;
}

void ask(const Signature& signature, Address from, Address to, Communicator* handle,
         const void* stream) {
  add_request([&] {
    Request request{.communicator = Communicators::share(handle), .signature = signature};
    const int rank = handle->rank;
    const int ranks = handle->ranks;
    if (handle->board == nullptr)
      refuse_with(InvalidUsage, "a communicator cannot be used in the group that makes it");
    check_type(signature.type);
    expect(signature.count < kMostElements, "count", static_cast<int64_t>(signature.count));
    expect(signature.root >= 0 && signature.root < ranks, "root or peer", signature.root);
    settle_reduction(request);

    const OnDevice on_device(handle->device);
    require_no_known_fault();
    request.stream = Streams::share(&stream_of(stream));
    require_stream_on(handle->device, *request.stream, "a communicator's work");
    const uint64_t block = signature.block_bytes();
    request.source = operand_at(from, block * signature.blocks_sent(rank, ranks), "source");
    request.destination =
        operand_at(to, block * signature.blocks_received(rank, ranks), "destination");
    handle->last_caller = std::this_thread::get_id();
    return request;
  });
}

template <Function kFunction>
void reduce_for_all(Address from, Address to, size_t count, Type type, Reduction reduction,
                    Communicator* communicator, const void* stream) {
  ask({kFunction, type, count, reduction}, from, to, communicator, stream);
}

void reduce(Address from, Address to, size_t count, Type type, Reduction reduction, int root,
            Communicator* communicator, const void* stream) {
  ask({Function::Reduce, type, count, reduction, root}, from, to, communicator, stream);
}

template <Function kFunction>
void move_with_root(Address from, Address to, size_t count, Type type, int root,
                    Communicator* communicator, const void* stream) {
  ask({.function = kFunction, .type = type, .count = count, .root = root}, from, to, communicator,
      stream);
}

template <Function kFunction>
void move_among_all(Address from, Address to, size_t count, Type type, Communicator* communicator,
                    const void* stream) {
  move_with_root<kFunction>(from, to, count, type, 0, communicator, stream);
}

template <Function kFunction>
void move_one_buffer(Address buffer, size_t count, Type type, int root, Communicator* communicator,
                     const void* stream) {
  move_with_root<kFunction>(buffer, buffer, count, type, root, communicator, stream);
}

void create_scaled_sum(int* operation, const void* scalar, Type type, int is_on_host,
                       Communicator* handle) {
  Communicator& communicator = Communicators::get(handle);
  check_type(type);
  require(operation != nullptr && scalar != nullptr && (is_on_host == 0 || is_on_host == 1));
  Factor factor{type};
  if (is_on_host == 1) {
    std::memcpy(factor.value.data(), scalar, bytes_of(type));
  } else {
    factor.on_device =
        operand_at(reinterpret_cast<Address>(scalar), bytes_of(type), "scalar").region;
  }
  *operation = kFirstOwnOperation + communicator.factors_made++;
  communicator.factors[*operation] = factor;
}

void destroy_operation(int operation, Communicator* handle) {
  expect(Communicators::get(handle).factors.erase(operation) == 1, "operation", operation);
}

const Bindings kBindings{
    bind<reduce_for_all<Function::AllReduce>, Needs::Driver>("ncclAllReduce"),
    bind<reduce_for_all<Function::ReduceScatter>, Needs::Driver>("ncclReduceScatter"),
    bind<reduce, Needs::Driver>("ncclReduce"),
    bind<move_with_root<Function::Broadcast>, Needs::Driver>("ncclBroadcast"),
    bind<move_with_root<Function::Gather>, Needs::Driver>("ncclGather"),
    bind<move_with_root<Function::Scatter>, Needs::Driver>("ncclScatter"),
    bind<move_among_all<Function::AllGather>, Needs::Driver>("ncclAllGather"),
    bind<move_among_all<Function::AllToAll>, Needs::Driver>("ncclAlltoAll"),
    bind<move_one_buffer<Function::Broadcast>, Needs::Driver>("ncclBcast"),
    bind<move_one_buffer<Function::Send>, Needs::Driver>("ncclSend"),
    bind<move_one_buffer<Function::Receive>, Needs::Driver>("ncclRecv"),
    bind<create_scaled_sum, Needs::Driver>("ncclRedOpCreatePreMulSum"),
    bind<destroy_operation, Needs::Driver>("ncclRedOpDestroy"),
};

}  // namespace
}  // namespace warpglass::api::nccl
