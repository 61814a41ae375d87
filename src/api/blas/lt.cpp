// cuBLASLt's multiplication, which reads every attribute of its descriptors.

#include <algorithm>

#include "api/blas/descriptor.h"
#include "api/blas/handle.h"
#include "api/blas/product.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

#define DESC(name) CUBLASLT_MATMUL_DESC_##name
#define LAYOUT(name) CUBLASLT_MATRIX_LAYOUT_##name
#define EPILOGUE(name) CUBLASLT_EPILOGUE_##name

struct Operand {
  const Descriptor* layout;
  CUdeviceptr address = 0;

  bool is_by_rows() const { return layout->get(LAYOUT(ORDER)) == CUBLASLT_ORDER_ROW; }
};

Matrix matrix_of(const Operand& operand, int transpose = CUBLAS_OP_N) {
  const Descriptor& layout = Descriptors::get(operand.layout);
  const auto order = layout.get<unsigned>(LAYOUT(ORDER));
  allow(order <= CUBLASLT_ORDER_COL32_2R_4R4);
  if (order > CUBLASLT_ORDER_ROW)
    fail<Unsupported>("{}: tiled matrix layouts are not supported", current_call().name);
  Matrix matrix{.address = operand.address,
                .type = layout.get<cudaDataType>(LAYOUT(TYPE)),
                .rows = layout.get<int64_t>(LAYOUT(ROWS)),
                .columns = layout.get<int64_t>(LAYOUT(COLS)),
                .column_step = layout.get<int64_t>(LAYOUT(LD)),
                .batch_step = layout.get<int64_t>(LAYOUT(STRIDED_BATCH_OFFSET)),
                .is_pointer_array = layout.get(LAYOUT(BATCH_MODE)) != 0};
  bytes_of(matrix.type);
  require_at_least("a leading dimension", matrix.column_step,
                   operand.is_by_rows() ? matrix.columns : matrix.rows);
  if (operand.is_by_rows()) std::swap(matrix.row_step, matrix.column_step);
  matrix.is_conjugated = transpose == CUBLAS_OP_C;
  return transpose != CUBLAS_OP_N ? matrix.transposed() : matrix;
}

/// These are for 8-bit and narrower floats.
void require_no_scaling(const Descriptor& operation) {
  for (const int name : {DESC(A_SCALE_POINTER), DESC(B_SCALE_POINTER), DESC(C_SCALE_POINTER),
                         DESC(D_SCALE_POINTER), DESC(AMAX_D_POINTER), DESC(D_OUT_SCALE_POINTER),
                         DESC(EPILOGUE_AUX_SCALE_POINTER), DESC(EPILOGUE_AUX_AMAX_POINTER)}) {
    require(operation.get<CUdeviceptr>(name) == 0);
  }
  for (const int name :
       {DESC(A_SCALE_MODE), DESC(B_SCALE_MODE), DESC(C_SCALE_MODE), DESC(D_SCALE_MODE),
        DESC(EPILOGUE_AUX_SCALE_MODE), DESC(D_OUT_SCALE_MODE)}) {
    require(operation.get(name) == 0);
  }
  require(operation.get<int8_t>(DESC(FAST_ACCUM)) == 0);
}

/// An H100 multiplies 8-bit floats only along their contiguous axes, in whole units of 16 bytes.
void add_scaling(Product& product, const Descriptor& operation) {
  constexpr unsigned kFirstWithFp8 = 89;
  constexpr int kAlignment = 16;
  allow(the_gpu().compute_capability() >= kFirstWithFp8);
  allow(product.a.column_step == 1 && product.b.row_step == 1);
  allow(product.a.row_step % kAlignment == 0 && product.b.column_step % kAlignment == 0);
  allow(product.d.column_step * bytes_of(product.d.type) % kAlignment == 0);
  const auto scale = [&](int pointer, int mode, int64_t length) {
    const bool is_vector = operation.get(mode) == CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
    if (!is_vector && operation.get(mode) != 0) fail_lacking("scales for blocks");
    const auto address = operation.get<Address>(pointer);
    return Matrix::vector(address, CUDA_R_32F, address == 0 ? 0 : is_vector ? length : 1);
  };
  product.a_scale = scale(DESC(A_SCALE_POINTER), DESC(A_SCALE_MODE), product.d.rows);
  product.b_scale = scale(DESC(B_SCALE_POINTER), DESC(B_SCALE_MODE), product.d.columns);
  product.c_scale = scale(DESC(C_SCALE_POINTER), DESC(C_SCALE_MODE), 1);
  product.d_scale = scale(DESC(D_SCALE_POINTER), DESC(D_SCALE_MODE), 1);
  product.largest = scale(DESC(AMAX_D_POINTER), DESC(D_SCALE_MODE), 1);
  require(is_fp8(product.d.type) || product.largest.is_empty());
  if (operation.get<Address>(DESC(EPILOGUE_AUX_POINTER)) != 0)
    fail_lacking("auxiliary results of 8-bit floats");
}

bool is_among(unsigned epilogue, std::initializer_list<unsigned> list) {
  return std::ranges::count(list, epilogue) > 0;
}

void add_epilogue(Product& product, const Descriptor& operation, bool is_by_rows) {
  constexpr int kBitsPerByte = 8;
  constexpr int kMaskAlignment = 128;
  const Matrix& d = product.d;
  const unsigned epilogue = product.epilogue = operation.get<unsigned>(DESC(EPILOGUE));
  allow(!is_by_rows || (operation.get<CUdeviceptr>(DESC(BIAS_POINTER)) == 0 &&
                        operation.get<CUdeviceptr>(DESC(EPILOGUE_AUX_POINTER)) == 0));
  if (epilogue <= EPILOGUE(DEFAULT)) return;
  const bool has_mask = is_among(epilogue, {EPILOGUE(RELU_AUX), EPILOGUE(RELU_AUX_BIAS),
                                            EPILOGUE(DRELU), EPILOGUE(DRELU_BGRAD)});
  const bool has_inputs = is_among(epilogue, {EPILOGUE(GELU_AUX), EPILOGUE(GELU_AUX_BIAS),
                                              EPILOGUE(DGELU), EPILOGUE(DGELU_BGRAD)});
  const bool has_bias =
      is_among(epilogue, {EPILOGUE(BIAS), EPILOGUE(RELU_BIAS), EPILOGUE(RELU_AUX_BIAS),
                          EPILOGUE(GELU_BIAS), EPILOGUE(GELU_AUX_BIAS), EPILOGUE(DRELU_BGRAD),
                          EPILOGUE(DGELU_BGRAD), EPILOGUE(BGRADA), EPILOGUE(BGRADB)});
  require(has_mask || has_inputs || has_bias ||
          is_among(epilogue, {EPILOGUE(RELU), EPILOGUE(GELU)}));
  allow(d.type != CUDA_R_32I && !is_complex(d.type));
  allow(epilogue != EPILOGUE(BGRADA) || operation.get(DESC(TRANSA)) == CUBLAS_OP_N);
  allow(epilogue != EPILOGUE(BGRADB) || operation.get(DESC(TRANSB)) != CUBLAS_OP_N);

  const auto type_of = [&](int attribute) {
    Type type = d.type == CUDA_R_8I ? CUDA_R_32F : product.c.type;
    if (is_fp8(product.a.type) && type == CUDA_R_32F) type = CUDA_R_16BF;
    require(operation.get(attribute) < 0 || operation.get(attribute) == type);
    return type;
  };
  if (has_bias) {
    product.bias = {.address = operation.get<CUdeviceptr>(DESC(BIAS_POINTER)),
                    .type = type_of(DESC(BIAS_DATA_TYPE)),
                    .rows = epilogue == EPILOGUE(BGRADB) ? d.columns : d.rows,
                    .batch_step = operation.get<int64_t>(DESC(BIAS_BATCH_STRIDE))};
  }
  if (!has_mask && !has_inputs) return;
  const int per_element = has_mask ? kBitsPerByte : 1;
  const auto leading = operation.get<int64_t>(DESC(EPILOGUE_AUX_LD));
  product.auxiliary = {
      .address = operation.get<CUdeviceptr>(DESC(EPILOGUE_AUX_POINTER)),
      .type = has_mask ? CUDA_R_8I : type_of(DESC(EPILOGUE_AUX_DATA_TYPE)),
      .rows = (d.rows + per_element - 1) / per_element,
      .columns = d.columns,
      .column_step = leading / per_element,
      .batch_step = operation.get<int64_t>(DESC(EPILOGUE_AUX_BATCH_STRIDE)) / per_element};
  if (product.auxiliary.address != 0)
    require(leading >= d.rows && (!has_mask || leading % kMaskAlignment == 0));
}

/// All but alpha and beta. It needs no addresses.
Product describe(const Descriptor* given, Operand a, Operand b, Operand c, Operand d) {
  const Descriptor& operation = Descriptors::get(given);
  if (c.layout == nullptr) c.layout = d.layout;
  Product product{.a = matrix_of(a, operation.get(DESC(TRANSA))),
                  .b = matrix_of(b, operation.get(DESC(TRANSB))),
                  .c = matrix_of(c),
                  .d = matrix_of(d),
                  .alpha = Scalar(),
                  .beta = Scalar(),
                  .batch = d.layout->get(LAYOUT(BATCH_COUNT)),
                  .compute = operation.get<cublasComputeType_t>(DESC(COMPUTE_TYPE))};
  allow(operation.get(DESC(TRANSC)) == CUBLAS_OP_N &&
        operation.get(DESC(FILL_MODE)) == CUBLAS_FILL_MODE_FULL);
  require(product.a.columns == product.b.rows && product.a.rows == product.d.rows &&
          product.b.columns == product.d.columns && product.c.rows == product.d.rows &&
          product.c.columns == product.d.columns);
  const bool has_fp8 = is_fp8(product.a.type) && is_fp8(product.b.type);
  require((has_fp8 || product.a.type == product.b.type) &&
          (product.c.type == product.d.type || (has_fp8 && is_fp8(product.d.type))) &&
          c.is_by_rows() == d.is_by_rows());
  for (const Operand& other : {a, b, c})
    require(other.layout->get(LAYOUT(BATCH_COUNT)) == product.batch && product.batch >= 0);
  const cudaDataType scale = check_operands(product.compute, product.a, product.b, product.d.type);
  require(operation.get<cudaDataType>(DESC(SCALE_TYPE)) == scale);
  has_fp8 ? add_scaling(product, operation) : require_no_scaling(operation);
  if (operation.get<unsigned>(DESC(POINTER_MODE)) > CUBLASLT_POINTER_MODE_DEVICE) {
    allow(product.a.type != CUDA_R_32F);
    fail<Unsupported>("{}: vectors of alpha are not supported", current_call().name);
  }
  add_epilogue(product, operation, d.is_by_rows());
  return product;
}

void check_addresses(const Product& product, const Descriptor& operation) {
  const auto& [a, b, c, d] = std::tie(product.a, product.b, product.c, product.d);
  require(d.address != 0 && (a.is_empty() || (a.address != 0 && b.address != 0)));
  require(c.address != 0 || !product.beta.place().is_empty() || product.beta.is_known_zero());
  require(c.address != d.address || (c.row_step == d.row_step && c.column_step == d.column_step));
  require(product.bias.is_empty() == (operation.get<CUdeviceptr>(DESC(BIAS_POINTER)) == 0));
  const bool is_forward = (product.epilogue & (EPILOGUE(RELU) | EPILOGUE(GELU))) != 0;
  const bool has_auxiliary = operation.get<CUdeviceptr>(DESC(EPILOGUE_AUX_POINTER)) != 0;
  allow(!is_forward || has_auxiliary != product.auxiliary.is_empty());
  require(has_auxiliary || product.auxiliary.is_empty());
}

void multiply(BlasHandle* handle, Descriptor* operation, const void* alpha, CUdeviceptr a,
              Descriptor* a_layout, CUdeviceptr b, Descriptor* b_layout, const void* beta,
              CUdeviceptr c, Descriptor* c_layout, CUdeviceptr d, Descriptor* d_layout,
              const void* /*algorithm*/, CUdeviceptr workspace, size_t workspace_bytes,
              Stream* stream) {
  constexpr size_t kWorkspaceAlignment = 16;
  BlasHandles::get(handle);
  Product product = describe(operation, {a_layout, a}, {b_layout, b}, {c_layout, c}, {d_layout, d});
  require(workspace_bytes == 0 || (workspace != 0 && workspace % kWorkspaceAlignment == 0));
  for (const Descriptor* layout : {a_layout, b_layout, d_layout})
    allow(layout->get<int64_t>(LAYOUT(PLANE_OFFSET)) == 0);
  require(!product.d.is_empty() && product.batch > 0, CUDA_ERROR_LAUNCH_FAILED);
  const auto scale = operation->get<cudaDataType>(DESC(SCALE_TYPE));
  const bool on_device = operation->get(DESC(POINTER_MODE)) == CUBLASLT_POINTER_MODE_DEVICE;
  product.alpha = Scalar(alpha, scale, on_device);
  product.beta = Scalar(beta, scale, on_device);
  check_addresses(product, *operation);
  enqueue_product(stream_of(stream), product);
}

/// There is one algorithm, which needs no workspace and so meets every preference.
void suggest(BlasHandle* handle, Descriptor* operation, Descriptor* a, Descriptor* b, Descriptor* c,
             Descriptor* d, Descriptor* preference, int wanted,
             cublasLtMatmulHeuristicResult_t* results, int* found) {
  BlasHandles::get(handle);
  Descriptors::get(preference);
  require(wanted > 0);
  at(found) = 0;
  describe(operation, {a}, {b}, {c}, {d});
  at(results) = {.wavesCount = 1};
  *found = 1;
}

const Bindings kBindings{
    bind<suggest>(API(cublasLtMatmulAlgoGetHeuristic)),
    bind<multiply>(API(cublasLtMatmul)),
};

}  // namespace
}  // namespace warpglass::api
