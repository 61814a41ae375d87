// cuSPARSE's products of a sparse matrix and a dense one, and what prepares their indices.

#include <algorithm>
#include <numeric>

#include "api/blas/product.h"
#include "api/entry/binding.h"
#include "api/entry/handles.h"

namespace warpglass::api::sparse {
namespace {

using Indices = std::vector<int64_t>;

struct Handle {
  const void* stream_handle = nullptr;
  bool points_to_device = false;
};

struct DenseOperand {
  Matrix matrix;
  int batch = 1;
};

/// Describes the matrices of the older functions, whose indices are all that matters here.
struct Properties {
  int base = 0;
};

enum class Format { Csr, Csc, Coo };

struct Entry {
  int64_t row;
  int64_t column;
};

[[noreturn]] void fail_on_index(int64_t index, int64_t limit) {
  throw exec::Fault(
      exec::FaultKind::IllegalAddress,
      fmt::format("cuSPARSE was given the index {}, where there are only {}", index, limit));
}

/// The row of each entry, from where each row starts.
Indices expanded(const Indices& starts, int64_t count, int base) {
  Indices rows(count, base);
  for (size_t row = 0; row + 1 < starts.size(); ++row) {
    for (const int64_t start : {starts[row], starts[row + 1]}) {
      if (start < base || start - base > count) fail_on_index(start - base, count);
    }
    for (int64_t i = starts[row]; i < starts[row + 1]; ++i)
      rows[i - base] = static_cast<int64_t>(row) + base;
  }
  return rows;
}

struct Sparse {
  Format format;
  int64_t rows;
  int64_t columns;
  Matrix major;  ///< Where each row or column starts, or else each entry's row.
  Matrix minor;
  Matrix values;
  int base;
  int batch = 1;

  std::vector<Entry> entries(int64_t member) const {
    Indices first = major.member(member).read<int64_t>();
    if (format != Format::Coo) first = expanded(first, values.rows, base);
    const Indices second = minor.member(member).read<int64_t>();
    std::vector<Entry> all(first.size());
    for (size_t i = 0; i < all.size(); ++i) {
      auto& [row, column] = all[i] = {first[i] - base, second[i] - base};
      if (format == Format::Csc) std::swap(row, column);
      if (row < 0 || row >= rows) fail_on_index(row, rows);
      if (column < 0 || column >= columns) fail_on_index(column, columns);
    }
    return all;
  }
};

Stream& stream_in(Handle* handle) { return stream_of(object_of(handle).stream_handle); }

void set_pointer_mode(Handle* handle, unsigned mode) {
  require(mode <= 1);
  object_of(handle).points_to_device = mode == 1;
}

void get_pointer_mode(Handle* handle, int* mode) {
  at(mode) = object_of(handle).points_to_device ? 1 : 0;
}

void set_base(Properties* properties, unsigned base) {
  require(base <= 1);
  object_of(properties).base = static_cast<int>(base);
}

void check_properties(Properties* properties) { object_of(properties); }

Matrix indices(Address address, int type, int64_t count) {
  constexpr int k32Bits = 2;
  constexpr int k64Bits = 3;
  allow(type == k32Bits || type == k64Bits);
  return Matrix::vector(address, type == k32Bits ? CUDA_R_32I : CUDA_R_64I, count);
}

template <Format kFormat>
void create_sparse(Sparse** made, int64_t rows, int64_t columns, int64_t count, Address major,
                   Address minor, Address values, int major_type, int minor_type, int base,
                   Type type) {
  require(rows >= 0 && columns >= 0 && count >= 0 && (base == 0 || base == 1));
  const int64_t majors =
      kFormat == Format::Coo ? count : (kFormat == Format::Csr ? rows : columns) + 1;
  at(made) = Registry<Sparse>::create(
      Sparse{kFormat, rows, columns, indices(major, major_type, major != 0 ? majors : 0),
             indices(minor, minor_type, count), Matrix::vector(values, type, count), base});
}

void create_coo(Sparse** made, int64_t rows, int64_t columns, int64_t count, Address row_indices,
                Address column_indices, Address values, int index_type, int base, Type type) {
  create_sparse<Format::Coo>(made, rows, columns, count, row_indices, column_indices, values,
                             index_type, index_type, base, type);
}

void set_sparse_batch(Sparse* handle, int batch, int64_t major_step, int64_t step) {
  Sparse& sparse = object_of(handle);
  require(batch > 0);
  sparse.batch = batch;
  sparse.major.batch_step = major_step;
  sparse.minor.batch_step = sparse.values.batch_step = step;
}

void get_size(Sparse* handle, int64_t* rows, int64_t* columns, int64_t* count) {
  const Sparse& sparse = object_of(handle);
  std::tie(at(rows), at(columns), at(count)) =
      std::tie(sparse.rows, sparse.columns, sparse.values.rows);
}

void create_vector(DenseOperand** made, int64_t size, Address values, Type type) {
  require(size >= 0);
  at(made) = Registry<DenseOperand>::create(DenseOperand{Matrix::vector(values, type, size)});
}

void create_matrix(DenseOperand** made, int64_t rows, int64_t columns, int64_t leading,
                   Address values, Type type, int order) {
  constexpr int kByColumns = 1;
  constexpr int kByRows = 2;
  require((order == kByColumns || order == kByRows) && rows >= 0 && columns >= 0 &&
          leading >= (order == kByRows ? columns : rows));
  Matrix matrix{values, type, rows, columns, 1, leading};
  if (order == kByRows) std::swap(matrix.row_step, matrix.column_step);
  at(made) = Registry<DenseOperand>::create(DenseOperand{matrix});
}

void set_dense_batch(DenseOperand* handle, int batch, int64_t step) {
  require(batch > 0);
  object_of(handle) = {object_of(handle).matrix.batched(step), batch};
}

Matrix applied(unsigned operation, Matrix matrix) {
  require(operation <= 2);
  matrix.is_conjugated = operation == 2;
  return operation != 0 ? matrix.transposed() : matrix;
}

Bytes bytes_in(const Matrix& matrix) { return Bytes(matrix.size() * bytes_of(matrix.type)); }

/// A product in which each of the sparse matrix's entries meets `width` numbers, which its indices
/// gather from `gathered`.
void add_estimate(LibraryWork& work, const Sparse& sparse, const Matrix& gathered, int64_t width) {
  const int64_t entries = sparse.values.rows;
  work.estimate = Estimate::Rough;
  work.shape = fmt::format("{} {}x{} nnz={} n={}", name_of_type(sparse.values.type), sparse.rows,
                           sparse.columns, entries, width);
  if (entries == 0 || width == 0) return;
  analysis::MatrixProduct product = plain_product(sparse.values.type, sparse.rows, width, 1);
  // Scattered entries are no work for tensor cores.
  if (product.precision != analysis::Precision::Fp64) product.precision = analysis::Precision::Fp32;
  product.k *= static_cast<double>(entries) / static_cast<double>(sparse.rows);
  product.batch = static_cast<double>(work.batch);
  const Bytes bytes = bytes_in(sparse.major) + bytes_in(sparse.minor) + bytes_in(gathered);
  work.steps = {analysis::MemoryPass{Bytes(bytes.count() * work.batch)}, product};
}

template <class Number>
void multiply_member(const Sparse& a, bool is_transposed, int64_t member, const Scalar& alpha,
                     const Matrix& b, const Scalar& beta, const Matrix& c) {
  const auto factors = b.transposed().read<Number>();
  const auto values = a.values.member(member).read<Number>();
  const auto scale = as<Number>(alpha);
  auto sums = beta.complex() != 0.0 ? c.transposed().read<Number>() : std::vector<Number>(c.size());
  for (const auto kept = as<Number>(beta); Number & sum : sums) sum *= kept;
  for (size_t i = 0; auto [row, column] : a.entries(member)) {
    if (is_transposed) std::swap(row, column);
    const Number value = scale * values[i++];
    for (int64_t j = 0; j < c.columns; ++j)
      sums[row * c.columns + j] += value * factors[column * c.columns + j];
  }
  c.transposed().write(sums.data());
}

void multiply(Handle* handle, unsigned a_operation, unsigned b_operation, const void* alpha,
              Sparse* sparse, DenseOperand* factor, const void* beta, DenseOperand* result,
              Type compute) {
  Sparse a = object_of(sparse);
  const Matrix b = applied(b_operation, object_of(factor).matrix);
  const Matrix c = object_of(result).matrix;
  const bool is_transposed = a_operation != 0;
  a.values.is_conjugated = applied(a_operation, {}).is_conjugated;
  require(c.rows == (is_transposed ? a.columns : a.rows) &&
          b.rows == (is_transposed ? a.rows : a.columns) && b.columns == c.columns);
  const int batch = result->batch;
  require((a.batch == 1 || a.batch == batch) && (factor->batch == 1 || factor->batch == batch));
  const Scalar scale(alpha, compute, object_of(handle).points_to_device);
  const Scalar kept(beta, compute, handle->points_to_device);
  LibraryWork work{.reads = {a.values, a.major, a.minor, b.in_part(), scale.place(),
                             kept.is_known_nonzero() ? c : kept.place()},
                   .writes = {c},
                   .batch = batch};
  add_estimate(work, a, b, c.columns);
  enqueue_library_work(stream_in(handle), work, [=] {
    for (int i = 0; i < batch; ++i)
      (is_complex(compute)
           ? multiply_member<Complex>
           : multiply_member<double>)(a, is_transposed, i, scale, b.member(i), kept, c.member(i));
  });
}

void multiply_vector(Handle* handle, unsigned operation, const void* alpha, Sparse* a,
                     DenseOperand* x, const void* beta, DenseOperand* y, Type compute) {
  multiply(handle, operation, 0, alpha, a, x, beta, y, compute);
}

/// Works out only those entries of a dense product that the result has.
void sample_product(Handle* handle, unsigned a_operation, unsigned b_operation, const void* alpha,
                    DenseOperand* left, DenseOperand* right, const void* beta, Sparse* result,
                    Type compute) {
  const Matrix a = applied(a_operation, object_of(left).matrix);
  const Matrix b = applied(b_operation, object_of(right).matrix);
  const Sparse c = object_of(result);
  require(a.rows == c.rows && b.columns == c.columns && a.columns == b.rows);
  const Scalar scale(alpha, compute, object_of(handle).points_to_device);
  const Scalar kept(beta, compute, handle->points_to_device);
  LibraryWork work{.reads = {a.in_part(), b.in_part(), c.major, c.minor, scale.place(),
                             kept.is_known_nonzero() ? c.values : kept.place()},
                   .writes = {c.values},
                   .batch = c.batch};
  add_estimate(work, c, b, b.rows);
  enqueue_library_work(stream_in(handle), work, [=] {
    for (int member = 0; member < c.batch; ++member) {
      const auto rows = a.member(member).transposed().read<Complex>();
      const auto columns = b.member(member).read<Complex>();
      auto values = c.values.member(member).read<Complex>();
      for (Complex* value = values.data(); const auto [row, column] : c.entries(member)) {
        const Complex* first = rows.data() + row * b.rows;
        const Complex sum =
            std::inner_product(first, first + b.rows, columns.data() + column * b.rows, Complex());
        *value = scale.complex() * sum + (kept.complex() != 0.0 ? kept.complex() * *value : 0);
        ++value;
      }
      c.values.member(member).write(values.data());
    }
  });
}

void to_dense(Handle* handle, Sparse* sparse, DenseOperand* dense) {
  const Sparse a = object_of(sparse);
  const Matrix b = object_of(dense).matrix;
  require(a.rows == b.rows && a.columns == b.columns);
  enqueue_library_work(stream_in(handle), {{a.values, a.major, a.minor}, {b}}, [=] {
    std::vector<Complex> all(b.size());
    const auto values = a.values.read<Complex>();
    for (size_t i = 0; const auto [row, column] : a.entries(0))
      all[column * b.rows + row] = values[i++];
    b.write(all.data());
  });
}

void set_pointers(Sparse* handle, Address major, Address minor, Address values) {
  Sparse& sparse = object_of(handle);
  sparse.major.address = major;
  sparse.minor.address = minor;
  sparse.values.address = values;
  if (sparse.format != Format::Coo)
    sparse.major.rows = (sparse.format == Format::Csr ? sparse.rows : sparse.columns) + 1;
}

/// The entries of a dense matrix that are not zero, in the order of a sparse one.
struct Nonzeros {
  Indices starts;
  Indices majors;
  Indices minors;
  std::vector<Complex> values;

  Nonzeros(const Matrix& dense, const Sparse& sparse) : starts{sparse.base} {
    const Matrix lines = sparse.format == Format::Csc ? dense : dense.transposed();
    const auto all = lines.read<Complex>();
    for (int64_t major = 0; major < lines.columns; ++major) {
      for (int64_t minor = 0; minor < lines.rows; ++minor) {
        if (all[major * lines.rows + minor] == 0.0) continue;
        majors.push_back(major + sparse.base);
        minors.push_back(minor + sparse.base);
        values.push_back(all[major * lines.rows + minor]);
      }
      starts.push_back(std::ssize(values) + sparse.base);
    }
  }
};

template <class Value>
std::vector<Value> padded(std::vector<Value> values, const Matrix& room) {
  values.resize(room.size());
  return values;
}

void count_nonzeros(Handle* handle, DenseOperand* dense, Sparse* sparse) {
  const Matrix a = object_of(dense).matrix;
  const Sparse b = object_of(sparse);
  require(a.rows == b.rows && a.columns == b.columns);
  const Matrix starts = b.format == Format::Coo ? Matrix() : b.major;
  const auto count = std::make_shared<int64_t>();
  enqueue_library_work(stream_in(handle), {{a}, {starts}}, [=] {
    const Nonzeros found(a, b);
    starts.write(found.starts.data());
    *count = std::ssize(found.values);
  });
  stream_in(handle).synchronise();
  sparse->minor.rows = sparse->values.rows = *count;
  if (b.format == Format::Coo) sparse->major.rows = *count;
}

void to_sparse(Handle* handle, DenseOperand* dense, Sparse* sparse) {
  const Matrix a = object_of(dense).matrix;
  const Sparse b = object_of(sparse);
  require(a.rows == b.rows && a.columns == b.columns);
  enqueue_library_work(stream_in(handle), {{a}, {b.major, b.minor, b.values}}, [=] {
    const Nonzeros found(a, b);
    if (std::ssize(found.values) > b.values.rows) fail_on_index(b.values.rows, b.values.rows);
    b.major.write(padded(b.format == Format::Coo ? found.majors : found.starts, b.major).data());
    b.minor.write(padded(found.minors, b.minor).data());
    b.values.write(padded(found.values, b.values).data());
  });
}

Matrix integers(Address address, int count) {
  require(count >= 0);
  return Matrix::vector(address, CUDA_R_32I, address != 0 ? count : 0);
}

void compress_rows(Handle* handle, Address from, int count, int row_count, Address to, int base) {
  const Matrix rows = integers(from, count);
  const Matrix starts = integers(to, row_count + 1);
  enqueue_library_work(stream_in(handle), {{rows}, {starts}}, [=] {
    const Indices sorted = rows.read<int64_t>();
    Indices found(starts.rows);
    for (int64_t row = 0; row < starts.rows; ++row)
      found[row] = std::ranges::lower_bound(sorted, row + base) - sorted.begin() + base;
    starts.write(found.data());
  });
}

void expand_rows(Handle* handle, Address from, int count, int row_count, Address to, int base) {
  const Matrix starts = integers(from, row_count + 1);
  const Matrix rows = integers(to, count);
  enqueue_library_work(stream_in(handle), {{starts}, {rows}},
                       [=] { rows.write(expanded(starts.read<int64_t>(), count, base).data()); });
}

void count_up(Handle* handle, int count, Address address) {
  const Matrix order = integers(address, count);
  enqueue_library_work(stream_in(handle), {{}, {order}}, [=] {
    Indices values(count);
    std::iota(values.begin(), values.end(), 0);
    order.write(values.data());
  });
}

/// A radix sort, which moves all of `moved` for each byte of a key.
LibraryWork sorting(const std::vector<Matrix>& reads, const std::vector<Matrix>& moved) {
  Bytes bytes;
  for (const Matrix& vector : moved) bytes += bytes_in(vector) + bytes_in(vector);
  return {.reads = reads,
          .writes = moved,
          .steps = std::vector<analysis::LibraryStep>(sizeof(int32_t), analysis::MemoryPass{bytes}),
          .estimate = Estimate::Rough};
}

void sort_together(const Indices& major, const Matrix& minor, std::initializer_list<Matrix> moved) {
  const Indices second = minor.read<int64_t>();
  Indices order(major.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return std::pair(major[i], second[i]); });
  for (const Matrix& vector : moved) {
    const Indices old = vector.read<int64_t>();
    Indices sorted(old.size());
    for (size_t i = 0; i < old.size(); ++i) sorted[i] = old[order[i]];
    vector.write(sorted.data());
  }
}

void sort_coo(Handle* handle, int /*rows*/, int /*columns*/, int count, Address row_indices,
              Address column_indices, Address permutation) {
  require(count == 0 || (row_indices != 0 && column_indices != 0));
  const std::vector all{integers(row_indices, count), integers(column_indices, count),
                        integers(permutation, count)};
  enqueue_library_work(stream_in(handle), sorting(all, all), [=] {
    sort_together(all[0].read<int64_t>(), all[1], {all[0], all[1], all[2]});
  });
}

void sort_csr(Handle* handle, int rows, int /*columns*/, int count, Properties* properties,
              Address starts, Address column_indices, Address permutation) {
  require(count == 0 || column_indices != 0);
  const std::vector all{integers(starts, rows + 1), integers(column_indices, count),
                        integers(permutation, count)};
  enqueue_library_work(
      stream_in(handle), sorting(all, {all[1], all[2]}), [=, base = object_of(properties).base] {
        sort_together(expanded(all[0].read<int64_t>(), count, base), all[1], {all[1], all[2]});
      });
}

const char* words_of(int status) {
  switch (status) {
    case 0: return "success";
    case 1: return "initialization error";
    case 2: return "out of memory";
    case 3: return "invalid value";
    case 10: return "operation not supported";
    default: return "kernel launch failure";
  }
}

const char* name_of(int status) {
  switch (status) {
    case 0: return "CUSPARSE_STATUS_SUCCESS";
    case 1: return "CUSPARSE_STATUS_NOT_INITIALIZED";
    case 2: return "CUSPARSE_STATUS_ALLOC_FAILED";
    case 3: return "CUSPARSE_STATUS_INVALID_VALUE";
    case 10: return "CUSPARSE_STATUS_NOT_SUPPORTED";
    default: return "CUSPARSE_STATUS_EXECUTION_FAILED";
  }
}

void check_handle(Handle* handle) { object_of(handle); }

constexpr size_t kBytes = 128;

const Bindings kBindings{
    bind<create_object<Handle>>("cusparseCreate"),
    bind<destroy_object<Handle>, Needs::Nothing>("cusparseDestroy"),
    bind<set_stream_of<Handle>>("cusparseSetStream"),
    bind<get_stream_of<Handle>>("cusparseGetStream"),
    bind<set_pointer_mode>("cusparseSetPointerMode"),
    bind<get_pointer_mode>("cusparseGetPointerMode"),
    bind<get_version_part<12, 6, 3>, Needs::Nothing>("cusparseGetProperty"),
    bind<answer<1, 12603>, Needs::Nothing>("cusparseGetVersion"),
    bind_unguarded(words_of, "cusparseGetErrorString"),
    bind_unguarded(name_of, "cusparseGetErrorName"),
    bind<create_object<Properties>, Needs::Nothing>("cusparseCreateMatDescr"),
    bind<destroy_object<Properties>, Needs::Nothing>("cusparseDestroyMatDescr"),
    bind<set_base, Needs::Nothing>("cusparseSetMatIndexBase"),
    bind<check_properties, Needs::Nothing>("cusparseSetMat{Type,FillMode,DiagType}"),
    bind<create_sparse<Format::Csr>>("cusparseCreate{,Const}Csr"),
    bind<create_sparse<Format::Csc>>("cusparseCreate{,Const}Csc"),
    bind<create_coo>("cusparseCreate{,Const}Coo"),
    bind<set_sparse_batch>("cusparseCsrSetStridedBatch"),
    bind<get_size>("cusparseSpMatGetSize"),
    bind<destroy_object<Sparse>, Needs::Nothing>("cusparseDestroySpMat"),
    bind<create_vector>("cusparseCreate{,Const}DnVec"),
    bind<create_matrix>("cusparseCreate{,Const}DnMat"),
    bind<set_dense_batch>("cusparseDnMatSetStridedBatch"),
    bind<destroy_object<DenseOperand>, Needs::Nothing>("cusparseDestroyDn{Vec,Mat}"),
    bind<multiply_vector>("cusparseSpMV"),
    bind<multiply>("cusparseSpMM"),
    bind<sample_product>("cusparseSDDMM"),
    bind<set_pointers>("cusparse{Csr,Csc,Coo}SetPointers"),
    bind<count_nonzeros>("cusparseDenseToSparse_analysis"),
    bind<to_sparse>("cusparseDenseToSparse_convert"),
    bind<to_dense>("cusparseSparseToDense"),
    bind<check_handle>("cusparse{SpMV,SpMM,SDDMM}_preprocess"),
    bind<compress_rows>("cusparseXcoo2csr"),
    bind<expand_rows>("cusparseXcsr2coo"),
    bind<count_up>("cusparseCreateIdentityPermutation"),
    bind<sort_coo>("cusparseXcoosortByRow"),
    bind<sort_csr>("cusparseXcsrsort"),
    bind<answer<4, kBytes>>("cusparse{SparseToDense,DenseToSparse}_bufferSize"),
    bind<answer<6, kBytes>>("cusparseX{coo,csr}sort_bufferSizeExt"),
    bind<answer<9, kBytes>>("cusparseSpMV_bufferSize"),
    bind<answer<10, kBytes>>("cusparse{SpMM,SDDMM}_bufferSize"),
};

}  // namespace
}  // namespace warpglass::api::sparse
