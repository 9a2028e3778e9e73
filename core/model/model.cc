#include "core/model/model.h"

namespace rbm {
namespace {

void AppendUnits(const Column& column, Layer& layer) {
  switch (column.type) {
    case ColumnType::kBinary:
      return layer.Append(UnitType::kBinary, 1);
    case ColumnType::kGaussian:
      return layer.Append(UnitType::kGaussian, 1);
    case ColumnType::kCategorical:
      return layer.Append(UnitType::kCategorical, column.units());
    case ColumnType::kNumeric:
    case ColumnType::kDate:
      layer.Append(UnitType::kOrdered, column.levels.list.size());
      for (const DatePart part : column.calendar.parts)
        layer.Append(part == DatePart::kWeekday ? UnitType::kCategorical : UnitType::kOrdered,
                     LevelsOf(part));
      return;
    case ColumnType::kId:
    case ColumnType::kIgnored:
      return;
  }
}

// The columns must all be alike: those of a picture, or categories along a sequence.
ImageShape ShapeOfUnits(const Columns& columns, const Layer& layer) {
  const Column* first = nullptr;
  for (const Column& column : columns.list) {
    if (column.units() == 0) continue;
    if (first == nullptr) first = &column;
    if (column.type != first->type || column.categories != first->categories) return {};
  }
  if (!columns.blocks.empty() || (first != nullptr && !first->levels.list.empty())) return {};
  if (first == nullptr || first->type != ColumnType::kCategorical) return columns.image;
  const size_t categories = first->units();
  if (columns.image.empty()) return {1, layer.size() / categories, categories};
  if (columns.image.channels != 1) return {};
  return {columns.image.height, columns.image.width, categories};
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
  auto block = columns.blocks.begin();
  columns.ForEachUsed(units, [&](const Column& column, size_t /*used*/, size_t unit) {
    if (block != columns.blocks.end() && block->first == unit) {
      layer.Append(block->may_be_empty ? UnitType::kExclusive : UnitType::kCategorical,
                   block->size);
      ++block;
    }
    if (unit == layer.size()) AppendUnits(column, layer);
  });
  layer.shape = ShapeOfUnits(columns, layer);
  return layer;
}

}  // namespace rbm
