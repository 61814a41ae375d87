// Streams that write a word of memory, or wait for one.

#include <atomic>
#include <span>

#include "api/cuda/stream.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using Step = CUstreamBatchMemOpParams;

constexpr unsigned kMostSteps = 256;

size_t word_bytes(const Step& step) {
  const bool is_wide = step.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64 ||
                       step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
  return is_wide ? sizeof(uint64_t) : sizeof(uint32_t);
}

/// Waits and writes keep their address and value in the same places.
device::Region word_of(const Step& step) {
  device::Region region{step.waitValue.address};
  require(region.locate(the_device().memory(), {word_bytes(step)}) &&
          region.allocation != nullptr && region.address % word_bytes(step) == 0);
  return region;
}

void check(const Step& step) {
  switch (step.operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
      require((step.waitValue.flags & CU_STREAM_WAIT_VALUE_FLUSH) == 0, CUDA_ERROR_NOT_SUPPORTED);
      require(step.waitValue.flags <= CU_STREAM_WAIT_VALUE_NOR);
      word_of(step);
      return;
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
      require(step.writeValue.flags == 0);
      word_of(step);
      return;
    case CU_STREAM_MEM_OP_BARRIER:
      return require(step.memoryBarrier.flags <= CU_STREAM_MEMORY_BARRIER_TYPE_GPU);
    case CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES: refuse(CUDA_ERROR_NOT_SUPPORTED);
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

template <class Word>
void submit_wait(device::Stream& queue, const Step& step) {
  const device::Region region = word_of(step);
  const auto wanted = static_cast<Word>(step.waitValue.value64);
  device_of(queue).wait_for_value(
      queue, region.address, [region, wanted, how = step.waitValue.flags] {
        const Word found = std::atomic_ref(*reinterpret_cast<Word*>(region.host)).load();
        switch (how) {
          case CU_STREAM_WAIT_VALUE_EQ: return found == wanted;
          case CU_STREAM_WAIT_VALUE_AND: return (found & wanted) != 0;
          case CU_STREAM_WAIT_VALUE_NOR: return static_cast<Word>(~(found | wanted)) != 0;
          default: return static_cast<std::make_signed_t<Word>>(found - wanted) >= 0;
        }
      });
  device_of(queue).hand_over(queue, {device::Handover::Kind::ValueSeen, region, {sizeof(Word)}});
}

void submit_write(device::Stream& queue, const Step& step) {
  const std::string bytes(reinterpret_cast<const char*>(&step.writeValue.value64),
                          word_bytes(step));
  device_of(queue).write_value(queue, {word_of(step), {bytes.size()}, bytes});
}

void enqueue_batch(Stream* stream, unsigned count, Step* steps, unsigned flags) {
  enqueue(stream_of(stream), make_batch(steps, count, flags));
}

template <CUstreamBatchMemOpType kType, class Word>
void enqueue_one(Stream* stream, CUdeviceptr address, Word value, unsigned flags) {
  Step step{};
  step.waitValue = {.operation = kType, .address = address, .value64 = value, .flags = flags};
  enqueue_batch(stream, 1, &step, 0);
}

const Bindings kBindings{
    bind<enqueue_batch>(API(cuStreamBatchMemOp), "cuStreamBatchMemOp"),
    bind<enqueue_one<CU_STREAM_MEM_OP_WRITE_VALUE_32, uint32_t>>(API(cuStreamWriteValue32),
                                                                 "cuStreamWriteValue32"),
    bind<enqueue_one<CU_STREAM_MEM_OP_WRITE_VALUE_64, uint64_t>>(API(cuStreamWriteValue64),
                                                                 "cuStreamWriteValue64"),
    bind<enqueue_one<CU_STREAM_MEM_OP_WAIT_VALUE_32, uint32_t>>(API(cuStreamWaitValue32),
                                                                "cuStreamWaitValue32"),
    bind<enqueue_one<CU_STREAM_MEM_OP_WAIT_VALUE_64, uint64_t>>(API(cuStreamWaitValue64),
                                                                "cuStreamWaitValue64"),
};

}  // namespace

BatchOperation make_batch(const Step* steps, unsigned count, unsigned flags) {
  require(flags == 0 && count <= kMostSteps && (count == 0 || steps != nullptr));
  for (const Step& step : std::span(steps, count)) check(step);
  return {{steps, steps + count}};
}

void submit_batch(device::Stream& queue, const BatchOperation& batch) {
  const device::TaskGraph::Submission submission(the_system().tasks());
  for (const Step& step : batch.steps) {
    switch (step.operation) {
      case CU_STREAM_MEM_OP_WAIT_VALUE_32: submit_wait<uint32_t>(queue, step); break;
      case CU_STREAM_MEM_OP_WAIT_VALUE_64: submit_wait<uint64_t>(queue, step); break;
      case CU_STREAM_MEM_OP_BARRIER: break;  // Each step already follows all that is before it.
      default: submit_write(queue, step);
    }
  }
}

}  // namespace warpglass::api
