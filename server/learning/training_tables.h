#pragma once

#include "core/base/execution.h"
#include "core/model/column_inference.h"
#include "core/model/model.h"
#include "rbm/v1/job.pb.h"

namespace rbm::server {

// Cells that can be read any number of times.
struct Table {
  TableHead head;
  size_t rows;
  // The scan may borrow the execution.
  std::function<TableScan(const Execution&)> scanner;
};

// The tables that a model is trained on, with their columns and labels settled.
class TrainingTables {
 public:
  enum class Part { kTrain, kValid };
  struct Sources {
    Table train;
    v1::TableTraits traits;
    std::optional<Table> valid{};
    std::optional<Table> labels{};
    std::optional<Table> valid_labels{};
    // As in ColumnRules.
    std::function<void(size_t bytes)> reserve = [](size_t /*bytes*/) {};
  };

  // Inherits the columns of `start`, unless it is null.
  TrainingTables(Sources sources, const v1::TrainingOptions& options, const Model* start,
                 const Execution& execution);

  const Columns& columns() const { return columns_; }
  const Layer& visible() const { return visible_; }
  const std::vector<std::string>& labels() const { return labels_; }
  size_t RowsIn(Part part) const;

  // These two throw at the first cell that the model cannot take.
  void ForEachEncoded(Part part, const Execution& execution,
                      const std::function<void(RowsView)>& visit) const;
  // Empty if the part has no labels.
  std::vector<int32_t> EncodedLabels(Part part, const Execution& execution) const;

  // What a block of training rows adds to the offset that turns the trainer's likelihoods into
  // those of the data's own units.
  double LikelihoodOffset(RowsView rows) const;

 private:
  Columns Infer(const v1::TrainingOptions& options, const Execution& execution) const;
  // The table and the column. The table is null if there is none.
  std::pair<const Table*, size_t> LabelSource(Part part) const;
  std::vector<std::string> LabelMarkers() const;

  Sources sources_;
  std::string label_column_;
  Columns columns_;
  Layer visible_;
  std::vector<std::string> labels_;
};

}  // namespace rbm::server
