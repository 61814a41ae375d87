// Batches of copies.

#include <span>

#include "api/cuda/memory/array.h"
#include "api/cuda/memory/batch.h"
#include "api/cuda/memory/copy.h"
#include "api/cuda/memory/location.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

void check_hint(CUmemLocation hint) {
  require(hint.type == CU_MEM_LOCATION_TYPE_NONE || exists(hint) || is_current_node(hint));
}

void submit_member(Stream& stream, const CUDA_MEMCPY3D& described, CUmemcpySrcAccessOrder order,
                   unsigned flags) {
  require(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY);
  require(flags <= CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE);
  CopyOperation operation = make_copy(described);
  require(operation.copy.extent.bytes() > Bytes(0));
  if (order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL) operation.copy.stage();
  enqueue(stream, std::move(operation));
}

/// CUDA 12 also said which member was at fault, or SIZE_MAX if none was.
void copy_batch_with_index(const CUdeviceptr* to, const CUdeviceptr* from, const size_t* bytes,
                           size_t count, const CUmemcpyAttributes* attributes, const size_t* firsts,
                           size_t attribute_count, size_t* failed, Stream* handle) {
  set_if_wanted(failed, SIZE_MAX);
  Stream& stream = stream_for_batch(handle);
  require(to != nullptr && from != nullptr && bytes != nullptr);
  const auto copy = [&](size_t i, const CUmemcpyAttributes& own) {
    set_if_wanted(failed, i);
    check_hint(own.srcLocHint);
    check_hint(own.dstLocHint);
    submit_member(stream, describe_copy(to[i], from[i], bytes[i], cudaMemcpyDefault),
                  own.srcAccessOrder, own.flags);
  };
  for_each_in_batch(count, attributes, firsts, attribute_count, copy);
  set_if_wanted(failed, SIZE_MAX);
}

void copy_batch(const CUdeviceptr* to, const CUdeviceptr* from, const size_t* bytes, size_t count,
                const CUmemcpyAttributes* attributes, const size_t* firsts, size_t attribute_count,
                Stream* stream) {
  copy_batch_with_index(to, from, bytes, count, attributes, firsts, attribute_count, nullptr,
                        stream);
}

size_t element_bytes_of(const CUmemcpy3DOperand& operand) {
  if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
    return Arrays::get(operand.op.array.array).element_bytes();
  require(operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER);
  return 1;
}

/// In the runtime's plain form, which also counts an array's positions in elements.
CUDA_MEMCPY3D describe(const CUDA_MEMCPY3D_BATCH_OP& given) {
  const size_t element = std::max(element_bytes_of(given.src), element_bytes_of(given.dst));
  const auto [width, height, depth] = given.extent;
  cudaMemcpy3DParms copy{.extent = {width, height, depth}, .kind = cudaMemcpyDefault};
  const auto place = [&](const CUmemcpy3DOperand& operand, cudaArray_t& array, cudaPos& position,
                         cudaPitchedPtr& pointer) {
    if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
      const auto [x, y, z] = operand.op.array.offset;
      array = reinterpret_cast<cudaArray_t>(operand.op.array.array);
      position = {x, y, z};
      return;
    }
    const auto& [start, row_length, layer_height, hint] = operand.op.ptr;
    check_hint(hint);
    const size_t row = row_length != 0 ? row_length : copy.extent.width;
    const size_t rows = layer_height != 0 ? layer_height : copy.extent.height;
    require(row >= copy.extent.width && rows >= copy.extent.height);
    pointer = {reinterpret_cast<void*>(start), row * element, row, rows};
  };
  place(given.src, copy.srcArray, copy.srcPos, copy.srcPtr);
  place(given.dst, copy.dstArray, copy.dstPos, copy.dstPtr);
  return describe_copy(copy);
}

void copy_boxes(size_t count, const CUDA_MEMCPY3D_BATCH_OP* copies, uint64_t flags,
                Stream* handle) {
  Stream& stream = stream_for_batch(handle);
  require(count > 0 && copies != nullptr && flags == 0);
  for (const auto& copy : std::span(copies, count))
    submit_member(stream, describe(copy), copy.srcAccessOrder, copy.flags);
}

void copy_boxes_with_index(size_t count, const CUDA_MEMCPY3D_BATCH_OP* copies, size_t* failed,
                           uint64_t flags, Stream* stream) {
  set_if_wanted(failed, SIZE_MAX);
  require(count > 0 && copies != nullptr);
  for (size_t i = 0; i < count; ++i) {
    set_if_wanted(failed, i);
    copy_boxes(1, copies + i, flags, stream);
  }
  set_if_wanted(failed, SIZE_MAX);
}

const Bindings kBindings{
    bind<copy_batch>(API(cuMemcpyBatchAsync), API(cudaMemcpyBatchAsync)),
    bind<copy_batch_with_index>("cuMemcpyBatchAsync", "cudaMemcpyBatchAsync@12"),
    bind<copy_boxes>(API(cuMemcpy3DBatchAsync), API(cudaMemcpy3DBatchAsync)),
    bind<copy_boxes_with_index>("cuMemcpy3DBatchAsync", "cudaMemcpy3DBatchAsync@12"),
};

}  // namespace
}  // namespace warpglass::api
