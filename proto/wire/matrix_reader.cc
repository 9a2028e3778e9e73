#include "proto/wire/matrix_reader.h"

#include <cstring>

#include "core/base/eigen.h"
#include "core/base/error.h"
#include "proto/wire/limits.h"

namespace rbm::wire {
namespace {

v1::Encoding EncodingOf(const v1::Matrix& matrix) {
  const bool has_values = !matrix.values().empty();
  const bool has_data = !matrix.data().empty();
  const bool coded = matrix.encoding() == v1::ENCODING_CODED;
  if (!coded && !matrix.codes().empty()) Reject("only a matrix in ENCODING_CODED has codes");
  if (int{has_values} + int{has_data} + int{matrix.has_sparse()} +
          int{!coded && !matrix.cells().empty()} >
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
  if (encoding_ == v1::ENCODING_CODED) ReadWords();
}

std::span<const uint32_t> MatrixReader::Codes() const {
  return {reinterpret_cast<const uint32_t*>(matrix_.codes().data()), rows() * cols()};
}

void MatrixReader::ReadWords() {
  if (matrix_.codes().size() != matrix_.data().size())
    Reject("a coded matrix needs as many bytes of codes as of data");
  if (static_cast<size_t>(matrix_.cells_size()) > kMaxWords)
    Reject("a coded matrix has at most {} texts; send fewer rows at a time", kMaxWords);
  words_ = std::vector<Word>(matrix_.cells().begin(), matrix_.cells().end());
  size_t bytes = 0;
  for (const uint32_t code : Codes()) {
    if (code > words_.size())
      Reject("the code {} is past the matrix's {} texts", code, words_.size());
    bytes += code == 0 ? 0 : words_[code - 1].text.size();
  }
  if (bytes > kMaxSpelledBytes)
    Reject("the cells have over {} MiB of text; send fewer rows at a time", kMaxSpelledBytes >> 20);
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
  if (encoding_ == v1::ENCODING_CODED)
    return {ReadNumbers(first, count), Codes().subspan(first * cols(), count * cols()), words_};
  if (encoding_ != v1::ENCODING_TEXT) return {ReadNumbers(first, count)};
  codes_.assign(count * cols(), 0);
  words_.clear();
  for (size_t i = 0; i < codes_.size(); ++i) {
    const std::string& text = matrix_.cells(static_cast<int>(first * cols() + i));
    if (text.empty()) continue;
    words_.emplace_back(text);
    codes_[i] = words_.size();
  }
  floats_ = Matrix(count, cols());
  AsEigen(floats_.view()).fill(NAN);
  return {floats_.view(), codes_, words_};
}

RowsView MatrixReader::ReadNumbers(size_t first, size_t count) {
  if (encoding_ == v1::ENCODING_BITS) return ReadBits(first, count);

  if (encoding_ == v1::ENCODING_PLAIN) {
    return ConstMatrixView{matrix_.values().data() + first * cols(), count, cols(), cols()};
  }
  const char* cells = matrix_.data().data() + first * RowBytes(encoding_, cols());
  if (encoding_ == v1::ENCODING_FLOAT32 || encoding_ == v1::ENCODING_CODED) {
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
