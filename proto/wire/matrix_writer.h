#pragma once

#include "core/table/cells.h"
#include "rbm/v1/matrix.pb.h"

namespace rbm::wire {

// Fills a Matrix message with blocks of rows, in order.
class MatrixWriter {
 public:
  // Throws, before it allocates, if the cells cannot fit in a message. Float encodings hold each
  // value times `scale`; uint8 holds round(255 value).
  MatrixWriter(v1::Matrix& matrix, size_t rows, size_t cols, v1::Encoding encoding,
               float scale = 1);

  // Room for the next rows, in the message itself if its cells are float32. Append() it once
  // filled.
  MatrixView Reserve(size_t count);

  // The bits and sparse encodings take packed rows only.
  void Append(RowsView rows);
  // Dense cells. Those that are no numbers need the text encoding, which ignores the scale.
  void AppendCells(const CellsView& cells);

 private:
  // Null unless the cells are float32.
  float* NextFloats();
  char* NextBytes();
  void AppendFloats(ConstMatrixView rows);
  void AppendSparse(ConstBitsView rows);

  v1::Matrix& matrix_;
  float scale_;
  size_t written_ = 0;
  size_t text_bytes_ = 0;
  Matrix scratch_;
};

// The rows in the smallest encoding that keeps every value. Sparse rows stay sparse.
v1::Matrix Pack(const CellsView& cells);
inline v1::Matrix Pack(ConstMatrixView rows) { return Pack(CellsView{rows}); }

}  // namespace rbm::wire
