#pragma once

#include <string>
#include <vector>

#include "core/table/row_encoder.h"
#include "rbm/v1/matrix.pb.h"

namespace rbm::wire {

// The bytes that one row takes in a dense encoding.
size_t RowBytes(v1::Encoding encoding, size_t columns);

// Reads a borrowed Matrix message a block at a time.
class MatrixReader {
 public:
  // Throws unless the message has rows, and its cells agree with its shape.
  explicit MatrixReader(const v1::Matrix& matrix);

  size_t rows() const { return matrix_.rows(); }
  size_t cols() const { return matrix_.columns(); }
  // Never unspecified. A coded matrix counts as text.
  v1::Encoding encoding() const {
    return encoding_ == v1::ENCODING_CODED ? v1::ENCODING_TEXT : encoding_;
  }
  TableHead head() const {
    return {cols(),
            {matrix_.column_names().begin(), matrix_.column_names().end()},
            matrix_.unseen_as_missing()};
  }

  // Valid until the next call. Float32 and sparse cells are not copied.
  CellsView Read(size_t first, size_t count);

 private:
  void CheckSparse() const;
  void ReadWords();
  std::span<const uint32_t> Codes() const;
  RowsView ReadBits(size_t first, size_t count);
  RowsView ReadNumbers(size_t first, size_t count);

  const v1::Matrix& matrix_;
  v1::Encoding encoding_;
  BitMatrix bits_;
  Matrix floats_;
  std::vector<uint32_t> codes_;
  std::vector<Word> words_;
};

}  // namespace rbm::wire
