#pragma once

#include <cublasLt.h>

#include "api/blas/matrix.h"

namespace warpglass::api {

/// d = epilogue(alpha * a * b + beta * c), for each of a batch. Every multiplication of cuBLAS and
/// cuBLASLt is one of these.
struct Product {
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix d;
  Scalar alpha;
  Scalar beta;
  int64_t batch = 1;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;

  unsigned epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  Matrix bias;       ///< Added to each column, or written by an epilogue that finds its gradient.
  Matrix auxiliary;  ///< What an activation was given; for ReLU, a bit for each element.

  // For 8-bit floats. Each is one number, or a number for each row of `a` or column of `b`.
  Matrix a_scale;
  Matrix b_scale;
  Matrix c_scale;
  Matrix d_scale;
  Matrix largest;  ///< Is given the largest magnitude in the result, before that is scaled.
};

/// The type of alpha and beta. Refuses a mix of types that cuBLAS does not multiply, and
/// operands that its integer kernels cannot read.
cudaDataType check_operands(cublasComputeType_t compute, const Matrix& a, const Matrix& b,
                            cudaDataType result);

bool is_integer(cublasComputeType_t compute);

analysis::Precision precision_of(Type type, bool is_tf32 = false);
analysis::MatrixProduct plain_product(Type type, int64_t m, int64_t n, int64_t k);

void enqueue_product(Stream& stream, const Product& product);

}  // namespace warpglass::api
