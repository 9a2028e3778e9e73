#include "core/model/model.h"

namespace rbm {
namespace {

std::optional<UnitType> UnitTypeOf(ColumnType type) {
  switch (type) {
    case ColumnType::kBinary:
      return UnitType::kBinary;
    case ColumnType::kGaussian:
      return UnitType::kGaussian;
    case ColumnType::kCategorical:
      return UnitType::kCategorical;
    case ColumnType::kId:
    case ColumnType::kIgnored:
      break;
  }
  return std::nullopt;
}

}  // namespace

size_t Model::Width() const {
  if (labels().empty()) return machine->Width();
  size_t units = machine->Machine::Width();
  for (const Dense& layer : classifier.network) units += layer.output.size();
  return units;
}

std::vector<NamedTensor> Model::Tensors() const {
  std::vector<NamedTensor> tensors = machine->Tensors();
  AddNetwork(classifier.network, tensors);
  AddClusters(machine->clusters(), tensors);
  return tensors;
}

Layer LayerOf(const Columns& columns, size_t units) {
  CheckColumns(columns, units);
  Layer layer;
  if (columns.list.empty()) layer.Append(UnitType::kBinary, units);
  for (const Column& column : columns.list) {
    if (const std::optional<UnitType> type = UnitTypeOf(column.type))
      layer.Append(*type, column.units());
  }
  return layer;
}

}  // namespace rbm
