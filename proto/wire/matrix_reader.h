#pragma once

#include <string>
#include <vector>

#include "core/base/rows.h"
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
  // Never unspecified.
  v1::Encoding encoding() const { return encoding_; }
  std::vector<std::string> names() const {
    return {matrix_.column_names().begin(), matrix_.column_names().end()};
  }

  // Valid until the next call. Float32 cells are not copied.
  RowsView Read(size_t first, size_t count);

 private:
  void CheckSparse() const;
  RowsView ReadBits(size_t first, size_t count);
  RowsView ReadSparse(size_t first, size_t count);

  const v1::Matrix& matrix_;
  v1::Encoding encoding_;
  BitMatrix bits_;
  Matrix floats_;
};

}  // namespace rbm::wire
