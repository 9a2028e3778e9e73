#include "proto/wire/matrix_reader.h"

#include <cstring>

#include "core/base/eigen.h"
#include "core/base/error.h"

namespace rbm::wire {
namespace {

v1::Encoding EncodingOf(const v1::Matrix& matrix) {
  const bool has_values = !matrix.values().empty();
  const bool has_data = !matrix.data().empty();
  if (int{has_values} + int{has_data} + int{matrix.has_sparse()} + int{!matrix.cells().empty()} >
      1) {
    Reject("a matrix holds its cells in only one of values, data, sparse and cells");
  }
  if (!v1::Encoding_IsValid(matrix.encoding())) {
    Reject("the matrix has the unknown encoding {}", int{matrix.encoding()});
  }
  if (matrix.encoding() != v1::ENCODING_UNSPECIFIED) return matrix.encoding();
  if (has_data) Reject("a matrix with data needs an encoding, such as ENCODING_FLOAT32");
  if (!matrix.cells().empty()) return v1::ENCODING_TEXT;
  return matrix.has_sparse() ? v1::ENCODING_SPARSE : v1::ENCODING_PLAIN;
}

template <typename Cell>
void Widen(const char* cells, Matrix& to) {
  using Cells = Eigen::Matrix<Cell, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Eigen::Map<const Cells> from(reinterpret_cast<const Cell*>(cells), to.rows(), to.cols());
  AsEigen(to.view()) = from.template cast<float>();
}

}  // namespace

size_t RowBytes(v1::Encoding encoding, size_t columns) {
  switch (encoding) {
    case v1::ENCODING_BITS:
      return CeilDiv(columns, 8);
    case v1::ENCODING_UINT8:
      return columns;
    case v1::ENCODING_FLOAT16:
      return 2 * columns;
    default:
      return 4 * columns;
  }
}

MatrixReader::MatrixReader(const v1::Matrix& matrix)
    : matrix_(matrix), encoding_(EncodingOf(matrix)) {
  if (rows() == 0 || cols() == 0) {
    Reject("the batch is empty: it has {} rows and {} columns", rows(), cols());
  }
  if (cols() > kMaxColumns) {
    Reject("{} columns are past the limit of {}", cols(), kMaxColumns);
  }
  const size_t names = matrix.column_names_size();
  if (names != 0 && names != cols()) Reject("{} columns cannot have {} names", cols(), names);

  if (encoding_ == v1::ENCODING_SPARSE) {
    CheckSparse();
  } else if (encoding_ == v1::ENCODING_PLAIN || encoding_ == v1::ENCODING_TEXT) {
    const size_t given =
        encoding_ == v1::ENCODING_TEXT ? matrix.cells_size() : matrix.values_size();
    if (given != rows() * cols()) {
      Reject("{} rows of {} columns need {} values, not {}", rows(), cols(), rows() * cols(),
             given);
    }
  } else if (const size_t bytes = rows() * RowBytes(encoding_, cols());
             matrix.data().size() != bytes) {
    Reject("{} rows of {} columns in {} need {} bytes, not {}", rows(), cols(),
           v1::Encoding_Name(encoding_), bytes, matrix.data().size());
  }
}

void MatrixReader::CheckSparse() const {
  const auto& offsets = matrix_.sparse().row_offsets();
  const auto& indices = matrix_.sparse().column_indices();
  const int values = matrix_.sparse().values_size();
  if (static_cast<size_t>(offsets.size()) != rows() + 1) {
    Reject("{} sparse rows need {} row offsets, not {}", rows(), rows() + 1, offsets.size());
  }
  if (offsets[0] != 0 || !std::is_sorted(offsets.begin(), offsets.end()) ||
      offsets[rows()] != static_cast<size_t>(indices.size())) {
    Reject("the row offsets must rise from 0 to the number of entries, {}", indices.size());
  }
  if (values != 0 && values != indices.size()) {
    Reject("{} sparse entries cannot have {} values", indices.size(), values);
  }
  for (size_t r = 0; r < rows(); ++r) {
    for (size_t e = offsets[r]; e < offsets[r + 1]; ++e) {
      if (indices[e] >= cols() || (e > offsets[r] && indices[e] <= indices[e - 1])) {
        Reject("row {}: the column index {} is not in rising order below {}", r + 1, indices[e],
               cols());
      }
    }
  }
}

CellsView MatrixReader::Read(size_t first, size_t count) {
  if (encoding_ == v1::ENCODING_SPARSE) {
    const v1::SparseRows& sparse = matrix_.sparse();
    const auto span_of = [](const auto& field) { return std::span(field.data(), field.size()); };
    return {.sparse = SparseView{cols(), span_of(sparse.row_offsets()),
                                 span_of(sparse.column_indices()), span_of(sparse.values())}
                          .Slice(first, count)};
  }
  if (encoding_ != v1::ENCODING_TEXT) return {ReadNumbers(first, count)};
  const auto cells = matrix_.cells().begin() + first * cols();
  text_.assign(cells, cells + count * cols());
  floats_ = Matrix(count, cols());
  AsEigen(floats_.view()).fill(NAN);
  return {floats_.view(), text_};
}

RowsView MatrixReader::ReadNumbers(size_t first, size_t count) {
  if (encoding_ == v1::ENCODING_BITS) return ReadBits(first, count);

  if (encoding_ == v1::ENCODING_PLAIN) {
    return ConstMatrixView{matrix_.values().data() + first * cols(), count, cols(), cols()};
  }
  const char* cells = matrix_.data().data() + first * RowBytes(encoding_, cols());
  if (encoding_ == v1::ENCODING_FLOAT32) {
    return ConstMatrixView{reinterpret_cast<const float*>(cells), count, cols(), cols()};
  }
  if (floats_.rows() != count) floats_ = Matrix(count, cols());
  if (encoding_ == v1::ENCODING_UINT8) {
    Widen<uint8_t>(cells, floats_);
  } else {
    Widen<Eigen::half>(cells, floats_);
  }
  return floats_.view();
}

RowsView MatrixReader::ReadBits(size_t first, size_t count) {
  const size_t bytes = RowBytes(encoding_, cols());
  bits_ = BitMatrix(count, cols());
  for (size_t r = 0; r < count; ++r) {
    const std::span<uint64_t> row = bits_.view().row(r);
    std::memcpy(row.data(), matrix_.data().data() + (first + r) * bytes, bytes);
    if (cols() % kWordBits != 0 && row.back() >> (cols() % kWordBits) != 0) {
      Reject("row {} has bits set past its last column; pack the least significant bit first",
             first + r + 1);
    }
  }
  return bits_.view();
}

}  // namespace rbm::wire
