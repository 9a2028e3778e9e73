#include "server/learning/training_tables.h"

#include "core/model/labels.h"
#include "server/learning/online_update.h"

namespace rbm::server {
namespace {

void CheckLabels(const std::optional<Table>& labels, size_t rows, const char* which) {
  if (!labels) return;
  if (labels->head.width != 1) {
    Reject("the {} labels have {} columns; give one label a row, or pass --label-column", which,
           labels->head.width);
  }
  if (labels->rows == rows) return;
  Reject("there are {} labels for {} {} rows", labels->rows, rows, which);
}

template <typename Action>
decltype(auto) InPart(TrainingTables::Part part, const Action& action) {
  return part == TrainingTables::Part::kValid ? WithContext("in the validation rows", action)
                                              : action();
}

}  // namespace

TrainingTables::TrainingTables(Sources sources, const v1::TrainingOptions& options,
                               const Model* start, const Execution& execution)
    : sources_(std::move(sources)), label_column_(options.label_column()) {
  if (sources_.labels && !label_column_.empty())
    Reject("give either labels or a label column, not both");
  if (sources_.valid_labels && !(sources_.valid && sources_.labels))
    Reject("validation labels need validation rows and training labels");
  CheckLabels(sources_.labels, RowsIn(Part::kTrain), "training");
  CheckLabels(sources_.valid_labels, RowsIn(Part::kValid), "validation");
  if (start != nullptr) CheckSameColumns(options, start->columns);
  columns_ = start != nullptr ? start->columns : Infer(options, execution);
  visible_ = start != nullptr ? start->visible() : LayerOf(columns_, sources_.train.head.width);

  const auto [table, column] = LabelSource(Part::kTrain);
  if (table == nullptr) return;
  if (!label_column_.empty()) {
    const RowEncoder encoder(columns_, visible_.size(), table->head);
    for (size_t used = 0, count = columns_.UsedCount(visible_.size()); used < count; ++used) {
      if (encoder.SourceOf(used) == column)
        Reject("the model has {} as a feature; only training from scratch can make it the label",
               Quote(label_column_));
    }
  }
  labels_ = start != nullptr && !start->labels.empty()
                ? start->labels
                : InferLabels(table->scanner(execution), column, LabelMarkers());
}

size_t TrainingTables::RowsIn(Part part) const {
  if (part == Part::kTrain) return sources_.train.rows;
  return sources_.valid ? sources_.valid->rows : 0;
}

Columns TrainingTables::Infer(const v1::TrainingOptions& options,
                              const Execution& execution) const {
  const v1::TableTraits& traits = sources_.traits;
  ColumnRules rules{.base = {.scale = options.has_scale() ? options.scale() : 1,
                             .image = {traits.image().height(), traits.image().width()},
                             .absent_is_missing = options.absent_is_missing(),
                             .zero_based = traits.zero_based(),
                             .missing_markers = {options.missing_markers().begin(),
                                                 options.missing_markers().end()}},
                    .shared_categories = traits.aligned(),
                    .reserve = sources_.reserve};
  for (const v1::ColumnChoice& choice : options.column_types())
    rules.types.emplace_back(choice.column(), static_cast<ColumnType>(choice.type()));
  if (!label_column_.empty()) rules.types.emplace_back(label_column_, ColumnType::kIgnored);
  return InferColumns(sources_.train.head, sources_.train.scanner(execution), rules);
}

std::pair<const Table*, size_t> TrainingTables::LabelSource(Part part) const {
  if (label_column_.empty()) {
    const std::optional<Table>& labels =
        part == Part::kTrain ? sources_.labels : sources_.valid_labels;
    return {labels ? &*labels : nullptr, 0};
  }
  const TableHead& head = sources_.train.head;
  const size_t column = FindColumn(head, label_column_);
  if (part == Part::kTrain) return {&sources_.train, column};
  if (!sources_.valid) return {nullptr, 0};
  const TableHead& other = sources_.valid->head;
  if (!head.names.empty() && !other.names.empty())
    return {&*sources_.valid, FindColumn(other, head.names[column])};
  return {other.width == head.width ? &*sources_.valid : nullptr, column};
}

// A marker such as -1 or 0 in the rows' file may well be a class in another.
std::vector<std::string> TrainingTables::LabelMarkers() const {
  return label_column_.empty() ? std::vector<std::string>() : columns_.missing_markers;
}

void TrainingTables::ForEachEncoded(Part part, const Execution& execution,
                                    const std::function<void(RowsView)>& visit) const {
  if (RowsIn(part) == 0) return;
  const Table& table = part == Part::kTrain ? sources_.train : *sources_.valid;
  InPart(part, [&] {
    RowEncoder encoder(columns_, visible_.size(), table.head);
    // A few categorical columns can make many units.
    table.scanner(execution)([&](const CellsView& cells, size_t first_row) {
      ForEachBlock(cells.rows(), RowsPerBlock(visible_.size()), [&](size_t first, size_t count) {
        visit(encoder.Encode(cells.Slice(first, count), first_row + first));
      });
    });
  });
}

std::vector<int32_t> TrainingTables::EncodedLabels(Part part, const Execution& execution) const {
  return InPart(part, [&] {
    const auto [table, column] = LabelSource(part);
    return table == nullptr
               ? std::vector<int32_t>()
               : EncodeLabels(table->scanner(execution), column, labels_, LabelMarkers());
  });
}

double TrainingTables::LikelihoodOffset(RowsView rows) const {
  double offset = 0;
  for (size_t r = 0; r < rows.rows() && !visible_.discrete(); ++r)
    offset -= LogDeviations(columns_, rows, r) / sources_.train.rows;
  return offset;
}

}  // namespace rbm::server
