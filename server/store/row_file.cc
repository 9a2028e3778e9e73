#include "server/store/row_file.h"

#include "core/base/error.h"
#include "core/kernels/packing.h"

namespace rbm::server {

MappedRows::MappedRows(const File& file, size_t rows, size_t cols, bool binary) : file_(file) {
  const size_t row_bytes = binary ? WordsFor(cols) * sizeof(uint64_t) : cols * sizeof(float);
  if (bytes().size() != rows * row_bytes) {
    Fail(ErrorKind::kDataLoss, "{} is damaged; upload the rows again", file.name());
  }
  if (binary) {
    rows_ = ConstBitsView{reinterpret_cast<const uint64_t*>(bytes().data()), rows, cols};
  } else {
    rows_ = ConstMatrixView{reinterpret_cast<const float*>(bytes().data()), rows, cols, cols};
  }
}

RowFileWriter::RowFileWriter(std::filesystem::path path, size_t cols)
    : path_(std::move(path)), file_(std::make_unique<AtomicFile>(path_)), cols_(cols) {}

void RowFileWriter::Append(RowsView rows) {
  BitMatrix packed;
  if (binary_ && !rows.packed()) {
    packed = BitMatrix(rows.rows(), cols_);
    if (PackBits(rows.floats(), 1, packed.view())) {
      rows = packed.view();
    } else {
      Widen();
    }
  }
  if (binary_) {
    file_->file().Write(BytesOf(std::span(rows.bits().data, rows.rows() * rows.bits().words())));
  } else {
    AppendAsFloats(rows);
  }
  rows_ += rows.rows();
}

void RowFileWriter::Widen() {
  const std::unique_ptr<MappedRows> bits = Map();
  file_ = std::make_unique<AtomicFile>(path_);
  binary_ = false;
  AppendAsFloats(bits->rows());
}

void RowFileWriter::AppendAsFloats(RowsView rows) {
  ForEachBlock(rows.rows(), RowsPerBlock(cols_), [&](size_t first, size_t count) {
    std::vector<float> cells(count * cols_);
    const MatrixView block{cells.data(), count, cols_, cols_};
    if (rows.packed()) {
      UnpackBits(rows.bits().Slice(first, count), 1, block);
    } else {
      for (size_t r = 0; r < count; ++r) {
        std::ranges::copy(rows.floats().row(first + r), block.row(r).begin());
      }
    }
    file_->file().Write(BytesOf(cells));
  });
}

std::unique_ptr<MappedRows> RowFileWriter::Map() const {
  return std::make_unique<MappedRows>(file_->file(), rows_, cols_, binary_);
}

}  // namespace rbm::server
