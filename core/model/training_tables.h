#pragma once

// From tables to a model. The server's jobs, rbm-train-mpi and core/rbm.h all come this way.

#include "core/model/training.h"
#include "core/table/inference/column_inference.h"
#include "core/train/data/scratch_rows.h"

namespace rbm {

// The tables that a model is to be trained on, with their columns and labels settled. It holds no
// cells: it reads them from the tables again whenever they are needed.
class TrainingTables {
 public:
  enum class Part { kTrain, kValid };
  struct Sources {
    Table train;
    std::optional<Table> valid{};
    // Each has one column.
    std::optional<Table> labels{};
    std::optional<Table> valid_labels{};
  };

  // Infers the columns, or inherits those of `start`, which is borrowed and may be null.
  TrainingTables(Sources sources, const ColumnOptions& options, const Model* start,
                 const Reserve& reserve_memory = ReserveNothing);

  const Model* start() const { return start_; }
  const Columns& columns() const { return columns_; }
  const Layer& visible() const { return visible_; }
  const std::vector<std::string>& labels() const { return labels_; }
  size_t RowsIn(Part part) const;

  // The memory that encoding the rows and drawing batches from them takes.
  size_t RowBytes() const;
  // As CheckTask().
  size_t CheckTask(const TrainingOptions& options) const;

  // These two throw at the first cell that the model cannot take.
  // A broken block becomes a hole.
  void ForEachEncoded(Part part,
                      const std::function<void(RowsView, const RowEncoder&)>& visit) const;
  // Empty if the part has no labels.
  std::vector<int32_t> EncodedLabels(Part part) const;

 private:
  // The table and the column. The table is null if there is none.
  std::pair<const Table*, size_t> LabelSource(Part part) const;
  std::vector<std::string> LabelMarkers() const;

  Sources sources_;
  const Model* start_;
  std::string label_column_;
  Columns columns_;
  Layer visible_;
  std::vector<std::string> labels_;
};

// This process's share of the tables' rows as unit values, in scratch files that the operating
// system pages in. Every process reads the whole tables and keeps every so-manyth row, so that a
// sorted file is shared fairly. Borrows the tables and the communicator.
class EncodedTables {
 public:
  EncodedTables(const TrainingTables& tables, const std::filesystem::path& scratch_folder,
                const Reserve& reserve_disk = ReserveNothing,
                const Communicator& processes = Alone());

  RowSet train() { return {train_.Map(), tables_.visible(), train_labels_}; }
  TrainedModel Train(const TrainingOptions& options, Supervision supervision,
                     const Execution& execution);

  // Turns the trainer's likelihoods into those of the data's own units.
  double likelihood_offset() const { return likelihood_offset_; }
  // Of the rows and labels of all processes.
  uint64_t checksum() const { return checksum_; }

 private:
  void Keep(TrainingTables::Part part, ScratchRows& rows, std::vector<int32_t>& labels);

  const TrainingTables& tables_;
  const Communicator& processes_;
  ScratchRows train_;
  ScratchRows valid_;
  std::vector<int32_t> train_labels_;
  std::vector<int32_t> valid_labels_;
  double likelihood_offset_ = 0;
  uint64_t checksum_ = 0;
};

}  // namespace rbm
