#pragma once

#include "client/cli/files.h"
#include "core/train/row_set.h"
#include "core/train/team.h"
#include "server/learning/scratch_rows.h"
#include "server/learning/training_tables.h"

namespace rbm::mpi {

// One rank's rows. Every rank streams the whole files, so that all settle on the same columns, and
// keeps every so-manyth row, so that a sorted file is shared fairly.
class Shares {
 public:
  // `start` may be null.
  Shares(const cli::Arguments& arguments, const Model* start, const Team& team);

  const server::TrainingTables& tables() const { return *tables_; }
  RowSet train() { return {train_->Map(), tables_->visible(), train_labels_}; }
  RowSet valid() { return {valid_->Map(), tables_->visible(), valid_labels_}; }

  double likelihood_offset() const { return likelihood_offset_; }
  // Of the rows and labels of all ranks.
  uint64_t checksum() const { return checksum_; }

 private:
  using Part = server::TrainingTables::Part;

  server::Table Open(const std::string& path, const ReadOptions& options);
  void Keep(Part part, server::ScratchRows& rows, std::vector<int32_t>& labels);

  const cli::Arguments& arguments_;
  const Team& team_;
  // Each has been read once, and knows its lines.
  std::deque<cli::InputFile> files_;
  std::optional<server::TrainingTables> tables_;
  server::Budget disk_{SIZE_MAX, "disk", "TMPDIR"};
  std::optional<server::ScratchRows> train_;
  std::optional<server::ScratchRows> valid_;
  std::vector<int32_t> train_labels_;
  std::vector<int32_t> valid_labels_;
  double likelihood_offset_ = 0;
  uint64_t checksum_ = 0;
};

}  // namespace rbm::mpi
