#pragma once

#include "core/base/execution.h"
#include "core/model/model.h"
#include "proto/wire/matrix_reader.h"

namespace rbm::server {

// The most memory that one block of rows takes while it is worked on.
inline size_t ScratchBytes(size_t rows, size_t width) {
  constexpr size_t kCopies = 4;
  width = std::min(width, kMaxColumns);
  return kCopies * sizeof(float) * std::min(rows, RowsPerBlock(width)) *
         RoundUp(width, kCacheLineFloats);
}

// A request's matrix, read as the values of a layer's units. Borrows the matrix and the columns.
class RequestRows {
 public:
  // `first_row` is where the matrix stands in the caller's whole table.
  RequestRows(const v1::Matrix& matrix, const Columns& columns, size_t units, size_t first_row = 0)
      : reader_(matrix),
        encoder_(columns, units, reader_.head()),
        units_(units),
        first_row_(first_row) {}
  RequestRows(const v1::Matrix& matrix, const Model& model, size_t first_row = 0)
      : RequestRows(WideIfRatings(matrix, model), model.columns, model.visible().size(),
                    first_row) {}

  size_t rows() const { return reader_.rows(); }
  size_t cols() const { return reader_.cols(); }
  v1::Encoding encoding() const { return reader_.encoding(); }
  RowEncoder& encoder() { return encoder_; }

  // Each is valid until the next call of either.
  CellsView ReadCells(size_t first, size_t count) { return reader_.Read(first, count); }
  RowsView Read(size_t first, size_t count, const Execution& execution = {}) {
    return encoder_.Encode(ReadCells(first, count), first_row_ + first, execution);
  }

  // Borrows this.
  RowSource AsSource() {
    return {rows(), [this](size_t first, size_t count) { return Read(first, count); }};
  }

  // Calls `visit(rows, number of the first in the whole table)`. The blocks leave room for results
  // of `other_width`.
  template <typename Visit>
  void ForEachBlock(size_t other_width, const Execution& execution, Visit visit) {
    const size_t block = RowsPerBlock(std::max({cols(), units_, other_width}));
    rbm::ForEachBlock(rows(), block, [&](size_t first, size_t count) {
      execution.ThrowIfCancelled();
      visit(Read(first, count, execution), first_row_ + first);
    });
  }

 private:
  static const v1::Matrix& WideIfRatings(const v1::Matrix& matrix, const Model& model) {
    if (!model.items || matrix.columns() == model.items->size()) return matrix;
    RejectWith({"COLUMNS_DIFFER"},
               "this call needs a row for each person, with the model's {} items; a row for each "
               "rating serves to recommend, to impute and for features",
               model.items->size());
  }

  wire::MatrixReader reader_;
  RowEncoder encoder_;
  size_t units_;
  size_t first_row_;
};

}  // namespace rbm::server
