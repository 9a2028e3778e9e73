#include "core/train/data/scratch_rows.h"

#include <utility>

#include "core/train/data/masked_rows.h"

namespace rbm {

ScratchRows::ScratchRows(std::filesystem::path folder, std::function<void(size_t)> reserve_disk,
                         size_t cols)
    : folder_(std::move(folder)),
      file_(File::Scratch(folder_)),
      reserve_disk_(std::move(reserve_disk)),
      cols_(cols) {}

void ScratchRows::Write(std::string_view bytes) {
  reserve_disk_(bytes.size());
  file_.Write(bytes);
}

void ScratchRows::Append(RowsView rows) {
  while (!TryToAppend(rows)) {
    const RowsView earlier = Map();
    const Form before = std::exchange(form_, form_ == Form::kBits ? Form::kMasked : Form::kFloats);
    file_ = File::Scratch(folder_);
    Matrix scratch;
    ForEachBlock(earlier.rows(), RowsPerBlock(cols_), [&](size_t first, size_t count) {
      States block(count, cols_, before == Form::kBits);
      for (size_t r = 0; r < count; ++r) {
        CopyRows(before == Form::kBits ? earlier.Slice(first + r, 1)
                                       : Unmasked(earlier.bits(), first + r, cols_, scratch),
                 block.view().Slice(r, 1));
      }
      TryToAppend(block.view());
    });
  }
  rows_ += rows.rows();
}

bool ScratchRows::TryToAppend(RowsView rows) {
  const auto write = [&](ConstBitsView bits) {
    Write(BytesOf(std::span(bits.data, bits.rows * bits.words())));
  };
  if (form_ == Form::kBits) {
    if (rows.packed()) write(rows.bits());
    return rows.packed();
  }
  if (form_ == Form::kMasked) {
    BitMatrix masked(rows.rows(), MaskedCols(cols_));
    if (!Mask(rows, masked.view())) return false;
    write(masked.view());
    return true;
  }
  ForEachBlock(rows.rows(), RowsPerBlock(cols_), [&](size_t first, size_t count) {
    std::vector<float> cells(count * cols_);
    CopyRows(rows.Slice(first, count), MatrixView{cells.data(), count, cols_, cols_});
    Write(BytesOf(cells));
  });
  return true;
}

RowsView ScratchRows::Map() {
  const char* bytes = mapped_.emplace(file_).bytes().data();
  if (form_ == Form::kFloats)
    return ConstMatrixView{reinterpret_cast<const float*>(bytes), rows_, cols_, cols_};
  return ConstBitsView{reinterpret_cast<const uint64_t*>(bytes), rows_,
                       form_ == Form::kMasked ? MaskedCols(cols_) : cols_};
}

}  // namespace rbm
