#include "server/store/model_memory.h"

namespace rbm::server {

size_t MemoryToHold(const ModelFile& file) {
  // Each row is a unit, which has a few numbers of its own.
  const auto of_matrix = [](const Matrix& matrix) {
    return matrix.rows() * (matrix.stride() * sizeof(float) + 32);
  };
  size_t bytes = file.training.size() + of_matrix(file.model.bm.couplings);
  for (const Rbm* rbm : file.model.AllRbms())
    bytes += of_matrix(rbm->weights) + of_matrix(rbm->transposed);
  for (const std::string& label : file.model.labels) bytes += label.size();
  for (const Column& column : file.model.columns.list) {
    bytes += sizeof(Column) + column.name.size();
    for (const std::string& label : column.categories) bytes += label.size();
  }
  return bytes;
}

// Each column and category is a tree of small allocations, and their text is copied a few times.
// Each unit has its mean besides.
size_t MemoryToDescribe(const Columns& columns) {
  size_t bytes = 0;
  for (const Column& column : columns.list) {
    bytes += (column.type == ColumnType::kGaussian ? 2304 : 1280) + 8 * column.name.size();
    for (const std::string& label : column.categories) bytes += 384 + 8 * label.size();
  }
  return bytes;
}

// The weights are copied once without their padding, and once into the file.
size_t MemoryToExport(const ModelFile& file) {
  size_t weights = file.model.bm.couplings.rows() * file.model.bm.couplings.cols();
  for (const Rbm* rbm : file.model.AllRbms()) weights += rbm->weights.rows() * rbm->weights.cols();
  return 2 * sizeof(float) * weights + 128 * file.model.base_means.size() +
         6 * file.training.size() + MemoryToDescribe(file.model.columns);
}

}  // namespace rbm::server
