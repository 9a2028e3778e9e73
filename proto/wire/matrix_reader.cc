#include "proto/wire/matrix_reader.h"

#include <cstring>

#include "core/base/eigen.h"
#include "core/base/error.h"

namespace rbm::wire {
namespace {

v1::Encoding EncodingOf(const v1::Matrix& matrix) {
  const bool has_values = !matrix.values().empty();
  const bool has_data = !matrix.data().empty();
  if (int{has_values} + int{has_data} + int{matrix.has_sparse()} > 1) {
    Reject("a matrix holds its cells in only one of values, data and sparse");
  }
  if (!v1::Encoding_IsValid(matrix.encoding())) {
    Reject("the matrix has the unknown encoding {}", int{matrix.encoding()});
  }
  if (matrix.encoding() != v1::ENCODING_UNSPECIFIED) return matrix.encoding();
  if (has_data) Reject("a matrix with data needs an encoding, such as ENCODING_FLOAT32");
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
  } else if (encoding_ == v1::ENCODING_PLAIN) {
    if (static_cast<size_t>(matrix.values_size()) != rows() * cols()) {
      Reject("{} rows of {} columns need {} values, not {}", rows(), cols(), rows() * cols(),
             matrix.values_size());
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

RowsView MatrixReader::Read(size_t first, size_t count) {
  if (encoding_ == v1::ENCODING_BITS) return ReadBits(first, count);
  if (encoding_ == v1::ENCODING_SPARSE) return ReadSparse(first, count);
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

RowsView MatrixReader::ReadSparse(size_t first, size_t count) {
  const v1::SparseRows& sparse = matrix_.sparse();
  const auto for_each_entry = [&](auto visit) {
    for (size_t r = 0; r < count; ++r) {
      for (size_t e = sparse.row_offsets(first + r); e < sparse.row_offsets(first + r + 1); ++e) {
        visit(r, sparse.column_indices(e), e);
      }
    }
  };
  if (sparse.values().empty()) {
    bits_ = BitMatrix(count, cols());
    for_each_entry([&](size_t r, size_t c, size_t /*entry*/) { bits_.view().Set(r, c); });
    return bits_.view();
  }
  floats_ = Matrix(count, cols());
  for_each_entry([&](size_t r, size_t c, size_t entry) { floats_(r, c) = sparse.values(entry); });
  return floats_.view();
}

}  // namespace rbm::wire
