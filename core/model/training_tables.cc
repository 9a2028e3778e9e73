#include "core/model/training_tables.h"

#include "core/base/checksum.h"
#include "core/table/cell_scores.h"
#include "core/table/labels.h"

namespace rbm {
namespace {

void CheckLabels(const std::optional<Table>& labels, size_t rows, const char* which) {
  if (!labels) return;
  if (labels->head.width != 1) {
    RejectWith({"LABEL_COLUMN"},
               "the {} labels have {} columns; give one label a row, or name a label column", which,
               labels->head.width);
  }
  if (labels->rows == rows) return;
  Reject("there are {} labels for {} {} rows", labels->rows, rows, which);
}

template <typename Action>
decltype(auto) InPart(TrainingTables::Part part, const Action& action) try {
  return action();
} catch (const Error& error) {
  if (part == TrainingTables::Part::kTrain) throw;
  ErrorInfo info = error.info();
  info.metadata["validation"] = "true";
  FailWith(info, error.kind(), "in the validation rows: {}", error.what());
}

}  // namespace

TrainingTables::TrainingTables(Sources sources, const ColumnOptions& options, const Model* start,
                               const Reserve& reserve_memory)
    : sources_(std::move(sources)), start_(start), label_column_(options.label_column) {
  if (sources_.labels && !label_column_.empty())
    Reject("give either labels or a label column, not both");
  if (sources_.valid_labels && !(sources_.valid && sources_.labels))
    Reject("validation labels need validation rows and training labels");
  CheckLabels(sources_.labels, RowsIn(Part::kTrain), "training");
  CheckLabels(sources_.valid_labels, RowsIn(Part::kValid), "validation");
  if (start != nullptr) CheckSameColumns(options, start->columns);
  columns_ = start != nullptr ? start->columns : sources_.train.Locating([&] {
    return InferColumns(sources_.train, options, reserve_memory);
  });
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
  const bool declared = !label_column_.empty() && column < options.frame_types.size() &&
                        options.frame_types[column] == kDeclaredCategories;
  labels_ = start != nullptr && !start->labels().empty()
                ? start->labels()
                : InferLabels(table->scan, column, LabelMarkers(), options.not_missing, declared);
}

size_t TrainingTables::RowsIn(Part part) const {
  if (part == Part::kTrain) return sources_.train.rows;
  return sources_.valid ? sources_.valid->rows : 0;
}

size_t TrainingTables::RowBytes() const {
  const size_t rows = RowsIn(Part::kTrain) + RowsIn(Part::kValid);
  // Several orders of the rows, the samples that are scored, and a block on its way in.
  return (labels_.empty() ? 24 : 40) * rows +
         std::min<size_t>(rows, 11'000) * visible_.size() * (visible_.discrete() ? 1 : 8) +
         (size_t{16} << 20);
}

size_t TrainingTables::CheckTask(const TrainingOptions& options) const {
  return rbm::CheckTask(options, visible_, RowsIn(Part::kTrain), RowsIn(Part::kValid),
                        labels_.size(), start_);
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

void TrainingTables::ForEachEncoded(
    Part part, const std::function<void(RowsView, const RowEncoder&)>& visit) const {
  if (RowsIn(part) == 0) return;
  const Table& table = part == Part::kTrain ? sources_.train : *sources_.valid;
  const auto encode = [&] {
    RowEncoder encoder(columns_, visible_.size(), table.head);
    // A few categorical columns can make many units.
    table.scan([&](const CellsView& cells, size_t first_row) {
      ForEachBlock(cells.rows(), RowsPerBlock(visible_.size()), [&](size_t first, size_t count) {
        const RowsView rows = encoder.Encode(cells.Slice(first, count), first_row + first);
        Matrix mended;
        visit(WithoutSlips(columns_.blocks, rows, FindSlips(columns_.blocks, rows), mended),
              encoder);
      });
    });
  };
  table.Locating([&] { InPart(part, encode); });
}

std::vector<int32_t> TrainingTables::EncodedLabels(Part part) const {
  return InPart(part, [&] {
    const auto [table, column] = LabelSource(part);
    return table == nullptr ? std::vector<int32_t>()
                            : EncodeLabels(table->scan, column, labels_, LabelMarkers());
  });
}

EncodedTables::EncodedTables(const TrainingTables& tables,
                             const std::filesystem::path& scratch_folder,
                             const Reserve& reserve_disk, const Communicator& processes)
    : tables_(tables),
      processes_(processes),
      train_(scratch_folder, reserve_disk, tables.visible().size()),
      valid_(scratch_folder, reserve_disk, tables.visible().size()) {
  Keep(TrainingTables::Part::kTrain, train_, train_labels_);
  Keep(TrainingTables::Part::kValid, valid_, valid_labels_);
}

void EncodedTables::Keep(TrainingTables::Part part, ScratchRows& rows,
                         std::vector<int32_t>& labels) {
  const auto is_ours = [&](size_t row) { return row % processes_.size() == processes_.rank(); };
  size_t row = 0;
  tables_.ForEachEncoded(part, [&](RowsView block, const RowEncoder& encoder) {
    States ours(CeilDiv(block.rows(), processes_.size()), block.cols(), block.packed());
    size_t kept = 0;
    for (size_t r = 0; r < block.rows(); ++r) {
      checksum_ =
          Checksum(block.packed() ? BytesOf(block.bits().row(r)) : BytesOf(block.floats().row(r)),
                   checksum_);
      if (is_ours(row++)) CopyRows(block.Slice(r, 1), ours.view().Slice(kept++, 1));
    }
    if (part == TrainingTables::Part::kTrain) {
      for (const double cost : CellCosts(tables_.columns(), encoder, block))
        likelihood_offset_ -= cost / tables_.RowsIn(part);
    }
    rows.Append(ours.view().Slice(0, kept));
  });
  const std::vector<int32_t> all = tables_.EncodedLabels(part);
  checksum_ = Checksum(BytesOf(all), checksum_);
  for (size_t r = 0; r < all.size(); ++r) {
    if (is_ours(r)) labels.push_back(all[r]);
  }
}

TrainedModel EncodedTables::Train(const TrainingOptions& options, Supervision supervision,
                                  const Execution& execution) {
  return rbm::Train({train(),
                     {valid_.Map(), tables_.visible(), valid_labels_},
                     tables_.start(),
                     options,
                     tables_.labels(),
                     &processes_,
                     &tables_.columns()},
                    std::move(supervision), execution);
}

}  // namespace rbm
