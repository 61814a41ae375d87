#include "api/blas/matrix.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "api/system.h"

namespace warpglass::api {
namespace {

struct BrainFloat {
  uint16_t bits;

  BrainFloat() = default;
  explicit BrainFloat(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    bits = std::isnan(value) ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

/// Calls `visit` with a value of the C++ type that holds one element.
auto with_element(cudaDataType type, auto visit) {
  switch (type) {
    case CUDA_R_32F: return visit(float{});
    case CUDA_R_64F: return visit(double{});
    case CUDA_R_16F: return visit(_Float16{});
    case CUDA_R_16BF: return visit(BrainFloat{});
    case CUDA_R_8I: return visit(int8_t{});
    case CUDA_R_32I: return visit(int32_t{});
    default:
      fail<Unsupported>("{}: complex, 8-bit and narrower floating-point types are not supported",
                        current_call().name);
  }
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, BrainFloat> || std::is_same_v<To, BrainFloat>) {
    return static_cast<To>(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    return static_cast<To>(std::clamp<double>(std::nearbyint(value), Limits::min(), Limits::max()));
  } else {
    return static_cast<To>(value);
  }
}

template <class Element>
void for_each_element(const Matrix& matrix, auto visit) {
  auto* first = reinterpret_cast<Element*>(matrix.host());
  for (int64_t column = 0; column < matrix.columns; ++column) {
    Element* top = first + column * matrix.column_step;
    for (int64_t row = 0; row < matrix.rows; ++row) visit(top[row * matrix.row_step]);
  }
}

device::LibraryCall::Operand operand_of(const Matrix& matrix) {
  const Matrix& upright =
      std::abs(matrix.row_step) == 1 || matrix.columns == 1 ? matrix : matrix.transposed();
  const size_t bytes = bytes_of(upright.type);
  const CUdeviceptr lowest =
      upright.address + std::min<int64_t>(0, (upright.rows - 1) * upright.row_step) * bytes;
  if (std::abs(upright.row_step) == 1) {
    return {{lowest, upright.column_step * bytes},
            {upright.rows * bytes, static_cast<size_t>(upright.columns)}};
  }
  return {{lowest, std::abs(upright.row_step) * bytes}, {bytes, static_cast<size_t>(upright.rows)}};
}

std::vector<device::LibraryCall::Operand> operands_of(const std::vector<Matrix>& matrices,
                                                      int64_t batch, Stream& stream) {
  std::vector<device::LibraryCall::Operand> operands;
  for (const Matrix& matrix : matrices) {
    if (matrix.is_empty() || (matrix.is_pointer_array && stream.capture != nullptr)) continue;
    if (matrix.is_pointer_array) stream.synchronise();
    const int64_t distinct = matrix.is_pointer_array || matrix.batch_step != 0 ? batch : 1;
    for (int64_t i = 0; i < distinct; ++i) {
      auto operand = operand_of(matrix.member(i));
      if (operand.region.locate(the_device().memory(), operand.extent))
        operands.push_back(std::move(operand));
    }
  }
  return operands;
}

std::byte* checked_bytes(CUdeviceptr address, uint64_t bytes) {
  const exec::Memory& memory = the_device().memory();
  if (std::byte* host = memory.host_pointer(address, bytes)) return host;
  throw exec::Fault(
      exec::FaultKind::IllegalAddress,
      fmt::format("cuBLAS was given {} bytes that are not all in device memory at {:#x}, {}", bytes,
                  address, memory.describe(address)));
}

}  // namespace

size_t bytes_of(cudaDataType type) {
  return with_element(type, [](auto element) { return sizeof element; });
}

Matrix Matrix::vector(CUdeviceptr address, cudaDataType type, int64_t count, int64_t step) {
  const int64_t first = step < 0 ? (1 - count) * step : 0;
  return {address + first * bytes_of(type), type, count, 1, step};
}

Matrix Matrix::transposed() const {
  return {address, type, columns, rows, column_step, row_step, batch_step, is_pointer_array};
}

Matrix Matrix::column(int64_t index) const {
  return {address + index * column_step * bytes_of(type), type, rows, 1, row_step};
}

Matrix Matrix::member(int64_t batch) const {
  Matrix one{
      address + batch * batch_step * bytes_of(type), type, rows, columns, row_step, column_step};
  if (is_pointer_array) {
    std::memcpy(&one.address, checked_bytes(address + batch * sizeof address, sizeof address),
                sizeof address);
  }
  return one;
}

std::byte* Matrix::host() const {
  if (is_empty()) return nullptr;
  const auto bytes = static_cast<int64_t>(bytes_of(type));
  const int64_t down = (rows - 1) * row_step * bytes;
  const int64_t across = (columns - 1) * column_step * bytes;
  const int64_t lowest = std::min<int64_t>(down, 0) + std::min<int64_t>(across, 0);
  return checked_bytes(address + lowest, std::abs(down) + std::abs(across) + bytes) - lowest;
}

template <class Number>
std::vector<Number> Matrix::read() const {
  host();
  std::vector<Number> values(is_empty() ? 0 : rows * columns);
  Number* next = values.data();
  with_element(type, [&]<class Element>(Element) {
    for_each_element<Element>(*this, [&](Element element) { *next++ = convert<Number>(element); });
  });
  return values;
}

template <class Number>
void Matrix::write(const Number* values) const {
  with_element(type, [&]<class Element>(Element) {
    for_each_element<Element>(*this,
                              [&](Element& element) { element = convert<Element>(*values++); });
  });
}

template std::vector<float> Matrix::read() const;
template std::vector<double> Matrix::read() const;
template void Matrix::write(const float*) const;
template void Matrix::write(const double*) const;

Scalar::Scalar(const void* pointer, cudaDataType type, bool is_on_device) {
  require(pointer != nullptr);
  if (is_on_device) {
    place_ = Matrix::vector(reinterpret_cast<CUdeviceptr>(pointer), type, 1);
    return;
  }
  value_ = with_element(type, [&]<class Element>(Element) {
    return convert<double>(*static_cast<const Element*>(pointer));
  });
}

void enqueue_library_work(Stream& stream, const std::vector<Matrix>& reads,
                          const std::vector<Matrix>& writes, int64_t batch,
                          std::function<void()> work, bool computes) {
  std::string name = current_call().name;
  if (name.ends_with("_v2")) name.resize(name.size() - std::strlen("_v2"));
  device::LibraryCall call{
      .name = std::move(name), .perform = std::move(work), .computes = computes};
  if (the_session().settings().mode == device::Mode::Check) {
    call.reads = operands_of(reads, batch, stream);
    call.writes = operands_of(writes, batch, stream);
  }
  enqueue(stream, std::move(call));
}

}  // namespace warpglass::api
