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

/// E4M3 or E5M2. A number that is too large becomes the largest.
template <int kFractionBits>
struct Float8 {
  static constexpr int kLeastExponent = 2 - (1 << (6 - kFractionBits));
  static constexpr unsigned kLargest = kFractionBits == 3 ? 0x7e : 0x7b;
  static constexpr unsigned kNan = 0x7f;
  uint8_t bits;

  Float8() = default;
  explicit Float8(float value) {
    const float size = std::min(std::abs(value), 0x1p17F);
    const int exponent = std::max(std::ilogb(size), kLeastExponent);
    const auto steps =
        static_cast<unsigned>(std::lrint(std::ldexp(size, kFractionBits - exponent)));
    const unsigned magnitude =
        (static_cast<unsigned>(exponent - kLeastExponent) << kFractionBits) + steps;
    bits =
        std::isnan(value) ? kNan : std::min(magnitude, kLargest) | (std::signbit(value) ? 0x80 : 0);
  }
  explicit operator float() const {
    const unsigned magnitude = bits & kNan;
    const unsigned binades = std::max(magnitude >> kFractionBits, 1U) - 1;
    const float finite = std::ldexp(static_cast<float>(magnitude - (binades << kFractionBits)),
                                    static_cast<int>(binades) + kLeastExponent - kFractionBits);
    const bool is_infinite = kFractionBits == 2 && magnitude == kLargest + 1;
    const float size = magnitude <= kLargest ? finite : is_infinite ? INFINITY : NAN;
    return bits > kNan ? -size : size;
  }
};

template <class Part>
struct Pair {
  Part real;
  Part imaginary;
};

/// Calls `visit` with a value of the C++ type that holds one element, and the type's name.
auto with_element(Type type, auto visit) {
  switch (type) {
    case CUDA_R_32F: return visit(float{}, "f32");
    case CUDA_R_64F: return visit(double{}, "f64");
    case CUDA_R_16F: return visit(_Float16{}, "f16");
    case CUDA_R_16BF: return visit(BrainFloat{}, "bf16");
    case CUDA_R_8F_E4M3: return visit(Float8<3>{}, "e4m3");
    case CUDA_R_8F_E5M2: return visit(Float8<2>{}, "e5m2");
    case CUDA_R_8I: return visit(int8_t{}, "i8");
    case CUDA_R_32I: return visit(int32_t{}, "i32");
    case CUDA_R_64I: return visit(int64_t{}, "i64");
    case CUDA_C_16F: return visit(Pair<_Float16>{}, "c32");
    case CUDA_C_32F: return visit(Pair<float>{}, "c64");
    case CUDA_C_64F: return visit(Pair<double>{}, "c128");
    default: fail_lacking(fmt::format("data of type {}", int{type}));
  }
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (requires { value.imaginary; }) {
    return convert<To>(
        Complex(static_cast<double>(value.real), static_cast<double>(value.imaginary)));
  } else if constexpr (requires(To to) { to.imaginary; }) {
    return {static_cast<decltype(To::real)>(std::real(value)),
            static_cast<decltype(To::real)>(std::imag(value))};
  } else if constexpr (std::is_same_v<From, Complex>) {
    return convert<To>(value.real());
  } else if constexpr (std::is_same_v<To, Complex>) {
    return convert<double>(value);
  } else if constexpr (std::is_class_v<From> || std::is_class_v<To> ||
                       std::is_same_v<From, _Float16>) {
    return static_cast<To>(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    using Limits = std::numeric_limits<std::conditional_t<sizeof(To) == 1, To, int32_t>>;
    if (std::isnan(value)) return 0;
    return static_cast<To>(std::clamp<double>(std::nearbyint(value), Limits::min(), Limits::max()));
  } else {
    return static_cast<To>(value);
  }
}

template <class Element>
void for_each_element(const Matrix& matrix, auto visit) {
  auto* first = reinterpret_cast<Element*>(matrix.host());
  for (int64_t column = 0; column < matrix.columns && first != nullptr; ++column) {
    Element* top = first + column * matrix.column_step;
    for (int64_t row = 0; row < matrix.rows; ++row) visit(top[row * matrix.row_step]);
  }
}

void add_operands(std::vector<device::LibraryCall::Operand>& operands, const Matrix& matrix) {
  const bool is_upright =
      std::abs(matrix.row_step) == 1 || matrix.columns == 1 ||
      (matrix.rows > 1 && std::abs(matrix.column_step) > std::abs(matrix.row_step));
  const Matrix upright = is_upright ? matrix : matrix.transposed();
  if (std::abs(upright.row_step) != 1 && upright.columns > 1) {
    for (int64_t i = 0; i < upright.columns; ++i) add_operands(operands, upright.column(i));
    return;
  }
  const size_t bytes = bytes_of(upright.type);
  const Address lowest =
      upright.address + std::min<int64_t>(0, (upright.rows - 1) * upright.row_step) * bytes;
  device::LibraryCall::Operand operand{{lowest, std::abs(upright.row_step) * bytes},
                                       {bytes, static_cast<size_t>(upright.rows)}};
  if (std::abs(upright.row_step) == 1) {
    operand = {{lowest, upright.column_step * bytes},
               {upright.rows * bytes, static_cast<size_t>(upright.columns)}};
  }
  operand.is_partly_read = matrix.is_partly_read;
  if (operand.region.locate(the_device().memory(), operand.extent))
    operands.push_back(std::move(operand));
}

int64_t distinct_members(const Matrix& matrix, int64_t batch) {
  return matrix.is_pointer_array || matrix.batch_step != 0 ? batch : 1;
}

std::vector<device::LibraryCall::Operand> operands_of(const std::vector<Matrix>& matrices,
                                                      int64_t batch, Stream& stream) {
  std::vector<device::LibraryCall::Operand> operands;
  for (const Matrix& matrix : matrices) {
    if (matrix.is_empty() || (matrix.is_pointer_array && stream.capture != nullptr)) continue;
    if (matrix.is_pointer_array) stream.synchronise();
    for (int64_t i = 0; i < distinct_members(matrix, batch); ++i)
      add_operands(operands, matrix.member(i));
  }
  return operands;
}

Bytes bytes_in(const std::vector<Matrix>& matrices, int64_t batch) {
  Bytes bytes;
  for (const Matrix& matrix : matrices)
    bytes += Bytes(matrix.size() * distinct_members(matrix, batch) * bytes_of(matrix.type));
  return bytes;
}

std::string shape_of(const LibraryWork& work) {
  const std::vector<Matrix>& matrices = work.reads.empty() ? work.writes : work.reads;
  if (!work.shape.empty() || matrices.empty()) return work.shape;
  const Matrix& first = matrices.front();
  return fmt::format("{} {}{}{}", name_of_type(first.type),
                     work.batch > 1 ? fmt::format("{} of ", work.batch) : "", first.rows,
                     first.columns > 1 ? fmt::format("x{}", first.columns) : "");
}

std::byte* checked_bytes(Address address, uint64_t bytes) {
  const exec::Memory& memory = the_device().memory();
  if (std::byte* host = memory.host_pointer(address, bytes)) return host;
  throw exec::Fault(
      exec::FaultKind::IllegalAddress,
      fmt::format("a library was given {} bytes that are not all in device memory at {:#x}, {}",
                  bytes, address, memory.describe(address)));
}

}  // namespace

size_t bytes_of(Type type) {
  return with_element(type, [](auto element, const char*) { return sizeof element; });
}

const char* name_of_type(Type type) {
  return with_element(type, [](auto, const char* name) { return name; });
}

Type real_part_of(Type type) {
  return type == CUDA_C_32F   ? CUDA_R_32F
         : type == CUDA_C_64F ? CUDA_R_64F
         : type == CUDA_C_16F ? CUDA_R_16F
                              : type;
}

Type type_of_call() {
  std::string_view name = current_call().name;
  name.remove_prefix(name.find_first_of("SDCZHI"));
  if (name.starts_with("Dn") && std::isupper(name[2]) != 0) name.remove_prefix(2);
  // cublasIcamax, cublasScnrm2 and cublasDzasum name their vectors' type second.
  const bool is_second = name.front() == 'I' || name.substr(2).starts_with("nrm2") ||
                         name.substr(2).starts_with("asum");
  switch (std::toupper(name[is_second ? 1 : 0])) {
    case 'D': return CUDA_R_64F;
    case 'C': return CUDA_C_32F;
    case 'Z': return CUDA_C_64F;
    case 'H': return CUDA_R_16F;
    default: return CUDA_R_32F;
  }
}

Matrix Matrix::vector(Address address, Type type, int64_t count, int64_t step) {
  const int64_t first = step < 0 ? (1 - count) * step : 0;
  return {address + first * bytes_of(type), type, count, 1, step};
}

Matrix Matrix::stored(Address address, Type type, int64_t rows, int64_t columns, int64_t leading,
                      const char* leading_name) {
  require_at_least("a dimension", std::min(rows, columns), 0);
  require_at_least(leading_name, leading, std::max<int64_t>(rows, 1));
  return {address, type, rows, columns, 1, leading};
}

Matrix Matrix::transposed() const {
  Matrix other = *this;
  std::swap(other.rows, other.columns);
  std::swap(other.row_step, other.column_step);
  return other;
}

Matrix Matrix::batched(int64_t step) const {
  Matrix other = *this;
  other.batch_step = step;
  return other;
}

Matrix Matrix::through_pointers() const {
  Matrix other = batched(0);
  other.is_pointer_array = true;
  return other;
}

Matrix Matrix::in_part() const {
  Matrix other = *this;
  other.is_partly_read = true;
  return other;
}

Matrix Matrix::column(int64_t index) const {
  Matrix one = *this;
  one.address += index * column_step * bytes_of(type);
  one.columns = 1;
  return one;
}

Matrix Matrix::member(int64_t batch) const {
  Matrix one = batched(0);
  one.address += batch * batch_step * bytes_of(type);
  if (std::exchange(one.is_pointer_array, false) && !is_empty()) {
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
void Matrix::read_into(Number* values) const {
  Number* next = values;
  with_element(type, [&]<class Element>(Element, const char*) {
    for_each_element<Element>(*this, [&](Element element) { *next++ = convert<Number>(element); });
  });
  if constexpr (std::is_same_v<Number, Complex>) {
    if (is_conjugated) std::transform(values, next, values, [](Complex z) { return std::conj(z); });
  }
}

template <class Number>
void Matrix::write(const Number* values) const {
  with_element(type, [&]<class Element>(Element, const char*) {
    for_each_element<Element>(*this,
                              [&](Element& element) { element = convert<Element>(*values++); });
  });
}

template void Matrix::read_into(float*) const;
template void Matrix::read_into(double*) const;
template void Matrix::read_into(Complex*) const;
template void Matrix::read_into(int64_t*) const;
template void Matrix::write(const float*) const;
template void Matrix::write(const double*) const;
template void Matrix::write(const Complex*) const;
template void Matrix::write(const int64_t*) const;

Scalar::Scalar(const void* pointer, Type type, bool is_on_device) {
  require(pointer != nullptr);
  if (is_on_device) {
    place_ = Matrix::vector(reinterpret_cast<Address>(pointer), type, 1);
    return;
  }
  value_ = with_element(type, [&]<class Element>(Element, const char*) {
    return convert<Complex>(*static_cast<const Element*>(pointer));
  });
}

void enqueue_library_work(Stream& stream, const LibraryWork& work, std::function<void()> perform) {
  std::string name = work.name.empty() ? current_call().name : work.name;
  if (const size_t version = name.find("_v2"); version != name.npos)
    name.erase(version, std::strlen("_v2"));
  device::LibraryCall call{
      .name = std::move(name), .perform = std::move(perform), .computes = work.computes};
  if (the_device().is_checked()) {
    call.reads = operands_of(work.reads, work.batch, stream);
    call.writes = operands_of(work.writes, work.batch, stream);
  }
  if (the_device().is_timed() && work.estimate != Estimate::None) {
    const bool is_rough = work.estimate == Estimate::Rough || work.steps.empty();
    call.shape = shape_of(work) + (is_rough ? " (rough)" : "");
    call.steps = work.steps;
    const analysis::MemoryPass pass{bytes_in(work.reads, work.batch) +
                                    bytes_in(work.writes, work.batch)};
    if (call.steps.empty()) call.steps.emplace_back(pass);
  }
  enqueue(stream, std::move(call));
}

}  // namespace warpglass::api
