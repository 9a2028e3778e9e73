#include "server/store/model_memory.h"

namespace rbm::server {

size_t MemoryToHold(const ModelFile& file) {
  size_t bytes = file.training.size();
  for (const NamedTensor& tensor : file.model.Tensors()) {
    if (tensor.matrix == nullptr) continue;
    // Weights are held both ways, in padded rows. Each row is a unit, with a few numbers of its
    // own.
    const auto [rows, cols] = std::pair(tensor.matrix->rows(), tensor.matrix->cols());
    bytes += sizeof(float) * (rows * Matrix::StrideFor(cols) + cols * Matrix::StrideFor(rows)) +
             32 * (rows + cols);
  }
  constexpr size_t kBytesOfItem = 160;
  if (file.model.items) bytes += kBytesOfItem * file.model.items->size();
  for (const std::string& label : file.model.labels()) bytes += label.size();
  for (const Column& column : file.model.columns.list) {
    bytes += sizeof(Column) + column.name.size() + sizeof(Level) * column.levels.list.size() +
             sizeof(Peak) * column.levels.peaks.size();
    for (const std::string& label : column.categories) bytes += label.size();
  }
  return bytes;
}

// Each column and category is a tree of small allocations, and their text is copied a few times.
// Each unit has its mean besides.
size_t MemoryToDescribe(const Columns& columns) {
  size_t bytes = 0;
  for (const Column& column : columns.list) {
    bytes += (column.type == ColumnType::kGaussian ? 2304 : 1280) + 8 * column.name.size() +
             768 * column.levels.list.size() + 384 * column.levels.peaks.size();
    for (const std::string& label : column.categories) bytes += 384 + 8 * label.size();
  }
  return bytes;
}

// The weights are copied once without their padding, and once into the file.
size_t MemoryToExport(const ModelFile& file) {
  size_t weights = 0;
  for (const NamedTensor& tensor : file.model.Tensors())
    weights += tensor.matrix == nullptr ? 0 : tensor.matrix->rows() * tensor.matrix->cols();
  return 2 * sizeof(float) * weights + 128 * file.model.machine->base_means().size() +
         6 * file.training.size() + MemoryToDescribe(file.model.columns);
}

}  // namespace rbm::server
