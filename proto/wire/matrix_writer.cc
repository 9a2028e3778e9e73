#include "proto/wire/matrix_writer.h"

#include <cstring>

#include "core/base/eigen.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/kernels/packing.h"
#include "proto/wire/limits.h"
#include "proto/wire/matrix_reader.h"

namespace rbm::wire {
namespace {

template <typename Cell>
auto CellsAt(char* bytes, size_t rows, size_t cols) {
  using Cells = Eigen::Matrix<Cell, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Eigen::Map<Cells>(reinterpret_cast<Cell*>(bytes), rows, cols);
}

void CheckFits(size_t bytes, size_t rows, size_t cols) {
  if (bytes <= kMaxReplyBytes) return;
  Fail(ErrorKind::kResourceExhausted,
       "{} rows of {} columns are too large for one message, which holds {} MiB; ask for fewer "
       "rows at a time",
       rows, cols, kMaxReplyBytes >> 20);
}

bool AllBytes(ConstMatrixView rows) {
  for (size_t r = 0; r < rows.rows; ++r) {
    if (FindOutside(rows.row(r), 0, 255)) return false;
    const auto row = AsArray(rows.row(r));
    if ((row.cast<int>().cast<float>() != row).any()) return false;
  }
  return true;
}

v1::Matrix PackSparse(const SparseView& rows) {
  v1::Matrix matrix;
  matrix.set_rows(rows.rows());
  matrix.set_columns(rows.cols);
  v1::SparseRows& sparse = *matrix.mutable_sparse();
  for (const uint32_t offset : rows.offsets) sparse.add_row_offsets(offset - rows.offsets[0]);
  rows.ForEach([&](size_t /*row*/, size_t column, float value) {
    sparse.add_column_indices(column);
    if (!rows.values.empty()) sparse.add_values(value);
  });
  return matrix;
}

// With only the words that these rows have. Returns false if those are too many.
bool PackCoded(const CellsView& cells, v1::Matrix& matrix) {
  MatrixWriter(matrix, cells.rows(), cells.cols(), v1::ENCODING_FLOAT32).Append(cells.numbers);
  matrix.set_encoding(v1::ENCODING_CODED);
  std::vector<uint32_t> codes(cells.codes.begin(), cells.codes.end());
  std::vector<uint32_t> renumbered(cells.words.size() + 1);
  for (uint32_t& code : codes) {
    if (code != 0 && renumbered[code] == 0) {
      matrix.add_cells(std::string(cells.words[code - 1].text));
      renumbered[code] = matrix.cells_size();
    }
    code = renumbered[code];
  }
  matrix.set_codes(std::string(BytesOf(codes)));
  return static_cast<size_t>(matrix.cells_size()) <= kMaxWords;
}

}  // namespace

MatrixWriter::MatrixWriter(v1::Matrix& matrix, size_t rows, size_t cols, v1::Encoding encoding,
                           float scale)
    : matrix_(matrix), scale_(scale) {
  const bool sparse = encoding == v1::ENCODING_SPARSE;
  const size_t bytes = rows * RowBytes(encoding, sparse ? 1 : cols);
  CheckFits(bytes, rows, cols);
  matrix.Clear();
  matrix.set_rows(rows);
  matrix.set_columns(cols);
  matrix.set_encoding(encoding);
  if (sparse) {
    matrix.mutable_sparse()->add_row_offsets(0);
  } else if (encoding == v1::ENCODING_PLAIN) {
    matrix.mutable_values()->Resize(rows * cols, 0);
  } else if (encoding != v1::ENCODING_TEXT) {
    matrix.mutable_data()->resize(bytes);
  }
}

char* MatrixWriter::NextBytes() {
  return matrix_.mutable_data()->data() +
         written_ * RowBytes(matrix_.encoding(), matrix_.columns());
}

float* MatrixWriter::NextFloats() {
  if (matrix_.encoding() == v1::ENCODING_FLOAT32) return reinterpret_cast<float*>(NextBytes());
  if (matrix_.encoding() != v1::ENCODING_PLAIN) return nullptr;
  return matrix_.mutable_values()->mutable_data() + written_ * matrix_.columns();
}

MatrixView MatrixWriter::Reserve(size_t count) {
  if (float* cells = NextFloats()) return {cells, count, matrix_.columns(), matrix_.columns()};
  if (scratch_.rows() != count) scratch_ = Matrix(count, matrix_.columns());
  return scratch_.view();
}

void MatrixWriter::AppendCells(const CellsView& cells) {
  if (matrix_.encoding() != v1::ENCODING_TEXT) return Append(NumbersOf(cells).view());
  for (size_t r = 0; r < cells.rows(); ++r) {
    for (size_t c = 0; c < cells.cols(); ++c) {
      std::string& text = *matrix_.add_cells();
      text = cells.CodeAt(r, c) != 0 ? std::string(cells.TextAt(r, c)) : cells.At(r, c).Label();
      text_bytes_ += text.size() + 4;
    }
    CheckFits(text_bytes_, matrix_.rows(), cells.cols());
  }
}

void MatrixWriter::Append(RowsView rows) {
  if (matrix_.encoding() == v1::ENCODING_TEXT) {
    Matrix scaled = ToMatrix(rows);
    AsEigen(scaled.view()) *= scale_;
    AppendCells({scaled.view()});
  } else if (!rows.packed()) {
    AppendFloats(rows.floats());
  } else if (matrix_.encoding() == v1::ENCODING_SPARSE) {
    AppendSparse(rows.bits());
  } else if (matrix_.encoding() == v1::ENCODING_BITS) {
    const size_t bytes = RowBytes(v1::ENCODING_BITS, rows.cols());
    for (size_t r = 0; r < rows.rows(); ++r) {
      std::memcpy(NextBytes() + r * bytes, rows.bits().row(r).data(), bytes);
    }
  } else {
    const MatrixView floats = Reserve(rows.rows());
    UnpackBits(rows.bits(), 1, floats);
    AppendFloats(floats);
  }
  written_ += rows.rows();
}

void MatrixWriter::AppendFloats(ConstMatrixView rows) {
  if (matrix_.encoding() == v1::ENCODING_UINT8) {
    CellsAt<uint8_t>(NextBytes(), rows.rows, rows.cols) =
        (AsEigen(rows).array() * 255 + 0.5F).cast<uint8_t>();
  } else if (matrix_.encoding() == v1::ENCODING_FLOAT16) {
    CellsAt<Eigen::half>(NextBytes(), rows.rows, rows.cols) =
        (AsEigen(rows) * scale_).cast<Eigen::half>();
  } else if (rows.data != NextFloats() || scale_ != 1) {
    AsEigen(Reserve(rows.rows)) = AsEigen(rows) * scale_;
  }
}

void MatrixWriter::AppendSparse(ConstBitsView rows) {
  v1::SparseRows& sparse = *matrix_.mutable_sparse();
  // A column index takes up to three bytes, and a value four.
  const size_t entry_bytes = scale_ == 1 ? 3 : 7;
  for (size_t r = 0; r < rows.rows; ++r) {
    ForEachOne(rows.row(r), [&](size_t column) {
      sparse.add_column_indices(column);
      if (scale_ != 1) sparse.add_values(scale_);
    });
    sparse.add_row_offsets(sparse.column_indices_size());
    CheckFits(size_t{4} * matrix_.rows() + entry_bytes * sparse.column_indices_size(),
              matrix_.rows(), rows.cols);
  }
}

v1::Matrix Pack(const CellsView& cells) {
  if (!cells.sparse.empty()) return PackSparse(cells.sparse);
  v1::Matrix matrix;
  if (cells.has_text()) {
    if (!PackCoded(cells, matrix))
      MatrixWriter(matrix, cells.rows(), cells.cols(), v1::ENCODING_TEXT).AppendCells(cells);
    return matrix;
  }
  if (cells.numbers.packed()) {
    MatrixWriter(matrix, cells.rows(), cells.cols(), v1::ENCODING_BITS).Append(cells.numbers);
    return matrix;
  }
  const ConstMatrixView rows = cells.numbers.floats();
  BitMatrix bits(rows.rows, rows.cols);
  if (PackBits(rows, 1, bits.view())) {
    MatrixWriter(matrix, rows.rows, rows.cols, v1::ENCODING_BITS).Append(bits.view());
  } else if (AllBytes(rows)) {
    // Requests hold literal bytes, not the 255 p of a reply.
    const MatrixWriter shape(matrix, rows.rows, rows.cols, v1::ENCODING_UINT8);
    CellsAt<uint8_t>(matrix.mutable_data()->data(), rows.rows, rows.cols) =
        AsEigen(rows).cast<uint8_t>();
  } else {
    MatrixWriter(matrix, rows.rows, rows.cols, v1::ENCODING_FLOAT32).Append(rows);
  }
  return matrix;
}

}  // namespace rbm::wire
