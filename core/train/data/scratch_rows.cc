#include "core/train/data/scratch_rows.h"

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
  if (packed_ && !rows.packed()) {
    const RowsView bits = Map();
    file_ = File::Scratch(folder_);
    packed_ = false;
    AppendAsFloats(bits);
  }
  if (packed_) {
    Write(BytesOf(std::span(rows.bits().data, rows.rows() * rows.bits().words())));
  } else {
    AppendAsFloats(rows);
  }
  rows_ += rows.rows();
}

void ScratchRows::AppendAsFloats(RowsView rows) {
  ForEachBlock(rows.rows(), RowsPerBlock(cols_), [&](size_t first, size_t count) {
    std::vector<float> cells(count * cols_);
    CopyRows(rows.Slice(first, count), MatrixView{cells.data(), count, cols_, cols_});
    Write(BytesOf(cells));
  });
}

RowsView ScratchRows::Map() {
  const char* bytes = mapped_.emplace(file_).bytes().data();
  if (packed_) return ConstBitsView{reinterpret_cast<const uint64_t*>(bytes), rows_, cols_};
  return ConstMatrixView{reinterpret_cast<const float*>(bytes), rows_, cols_, cols_};
}

}  // namespace rbm
