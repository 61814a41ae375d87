// As in cuBLASLt, an attribute takes any value: it is the multiplication that refuses one.

#include "api/blas/descriptor.h"

#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

template <class Value>
Descriptor::Attribute of(Value value = {}) {
  Descriptor::Attribute attribute{sizeof value};
  std::memcpy(&attribute.bits, &value, sizeof value);
  return attribute;
}

void create_preference(Descriptor** preference) {
  constexpr uint32_t kAlignment = 256;
  at(preference) = Descriptors::create(Descriptor{{
      {CUBLASLT_MATMUL_PREF_SEARCH_MODE, of<int>()},
      {CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, of<uint64_t>()},
      {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, of(CUBLASLT_REDUCTION_SCHEME_MASK)},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, of(kAlignment)},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, of(kAlignment)},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, of(kAlignment)},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, of(kAlignment)},
      {CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT, of<float>()},
      {CUBLASLT_MATMUL_PREF_IMPL_MASK, of(UINT64_MAX)},
  }});
}

void create_layout(Descriptor** layout, cudaDataType type, uint64_t rows, uint64_t columns,
                   int64_t leading) {
  at(layout) = Descriptors::create(Descriptor{{
      {CUBLASLT_MATRIX_LAYOUT_TYPE, of(type)},
      {CUBLASLT_MATRIX_LAYOUT_ORDER, of(CUBLASLT_ORDER_COL)},
      {CUBLASLT_MATRIX_LAYOUT_ROWS, of(rows)},
      {CUBLASLT_MATRIX_LAYOUT_COLS, of(columns)},
      {CUBLASLT_MATRIX_LAYOUT_LD, of(leading)},
      {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, of(1)},
      {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, of<int64_t>()},
      {CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET, of<int64_t>()},
      {CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, of<int>()},
  }});
}

#define DESC(name) CUBLASLT_MATMUL_DESC_##name

void create_operation(Descriptor** operation, cublasComputeType_t compute, cudaDataType scale) {
  constexpr int kTypeOfResult = -1;
  constexpr int kUnnamed = 16;  // The header leaves this number out, but the library knows it.
  Descriptor made{{
      {DESC(COMPUTE_TYPE), of(compute)},
      {DESC(SCALE_TYPE), of(scale)},
      {DESC(FILL_MODE), of(CUBLAS_FILL_MODE_FULL)},
      {DESC(EPILOGUE), of(CUBLASLT_EPILOGUE_DEFAULT)},
      {DESC(EPILOGUE_AUX_DATA_TYPE), of(kTypeOfResult)},
      {DESC(BIAS_DATA_TYPE), of(kTypeOfResult)},
      {DESC(FAST_ACCUM), of<int8_t>()},
      {kUnnamed, of<int>()},
  }};
  for (const int name :
       {DESC(POINTER_MODE), DESC(TRANSA), DESC(TRANSB), DESC(TRANSC), DESC(SM_COUNT_TARGET),
        DESC(A_SCALE_MODE), DESC(B_SCALE_MODE), DESC(C_SCALE_MODE), DESC(D_SCALE_MODE),
        DESC(EPILOGUE_AUX_SCALE_MODE), DESC(D_OUT_SCALE_MODE)}) {
    made.attributes[name] = of<int>();
  }
  for (const int name :
       {DESC(BIAS_POINTER), DESC(BIAS_BATCH_STRIDE), DESC(EPILOGUE_AUX_POINTER),
        DESC(EPILOGUE_AUX_LD), DESC(EPILOGUE_AUX_BATCH_STRIDE), DESC(ALPHA_VECTOR_BATCH_STRIDE),
        DESC(A_SCALE_POINTER), DESC(B_SCALE_POINTER), DESC(C_SCALE_POINTER), DESC(D_SCALE_POINTER),
        DESC(AMAX_D_POINTER), DESC(EPILOGUE_AUX_SCALE_POINTER), DESC(EPILOGUE_AUX_AMAX_POINTER),
        DESC(D_OUT_SCALE_POINTER)}) {
    made.attributes[name] = of<uint64_t>();
  }
  at(operation) = Descriptors::create(std::move(made));
}

void destroy(Descriptor* descriptor) {
  if (descriptor != nullptr) Descriptors::remove(descriptor);
}

Descriptor::Attribute& attribute_of(Descriptor* descriptor, int name) {
  auto& attributes = Descriptors::get(descriptor).attributes;
  require(attributes.contains(name));
  return attributes.at(name);
}

void set_attribute(Descriptor* descriptor, int name, const char* value, size_t bytes) {
  Descriptor::Attribute& attribute = attribute_of(descriptor, name);
  require(bytes == attribute.bytes);
  std::memcpy(&attribute.bits, &at(value), bytes);
}

void get_attribute(Descriptor* descriptor, int name, char* value, size_t bytes, size_t* written) {
  const Descriptor::Attribute& attribute = attribute_of(descriptor, name);
  require(bytes == 0 ? written != nullptr : bytes == attribute.bytes);
  if (bytes > 0) std::memcpy(&at(value), &attribute.bits, bytes);
  set_if_wanted(written, attribute.bytes);
}

const Bindings kBindings{
    bind<create_preference, Needs::Nothing>(API(cublasLtMatmulPreferenceCreate)),
    bind<create_layout, Needs::Nothing>(API(cublasLtMatrixLayoutCreate)),
    bind<create_operation, Needs::Nothing>(API(cublasLtMatmulDescCreate)),
    bind<destroy, Needs::Nothing>(API(cublasLtMatmulPreferenceDestroy),
                                  API(cublasLtMatrixLayoutDestroy), API(cublasLtMatmulDescDestroy)),
    bind<set_attribute, Needs::Nothing>(API(cublasLtMatmulPreferenceSetAttribute),
                                        API(cublasLtMatrixLayoutSetAttribute),
                                        API(cublasLtMatmulDescSetAttribute)),
    bind<get_attribute, Needs::Nothing>(API(cublasLtMatmulPreferenceGetAttribute),
                                        API(cublasLtMatrixLayoutGetAttribute),
                                        API(cublasLtMatmulDescGetAttribute)),
};

}  // namespace
}  // namespace warpglass::api
