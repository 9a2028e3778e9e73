#pragma once

#include "core/train/data/communicator.h"
#include "core/train/data/row_set.h"

namespace rbm {

// This process's share of the training and validation rows, and what is known of all shares.
struct TrainingData {
  TrainingData(RowSet train_share, RowSet valid_share, const Communicator& communicator);

  RowSet train;
  // May be empty.
  RowSet valid;
  const Communicator& processes;

  // These are of all shares together.
  size_t train_rows;
  size_t valid_rows;
  bool holes;
  double share_with_holes;
  // The visible units' means.
  std::vector<float> base_means;
};

// Whole states of enough training rows to cluster. `draw_holes` fills a batch's holes in place.
States RowsForClusters(const TrainingData& data, RandomKey key,
                       const std::function<void(MatrixView)>& draw_holes);

// Takes validation rows from `train`, unless `valid` has some.
TrainingData HoldOut(RowSet train, RowSet valid, const TrainingOptions& options,
                     const Communicator& processes);

// The rows that have a label. If too few of the validation rows have one, the labelled rows of
// `given`, the training rows before any were held out, are split afresh.
TrainingData Labelled(const TrainingData& data, const RowSet& given,
                      const TrainingOptions& options);

// Some neighbouring rows of a set, and the key to draw their probabilities as bits with.
struct Batch {
  const RowSet& rows;
  size_t first;
  size_t count;
  RandomKey key;
  // The updates before this one.
  size_t step = 0;

  States Draw() const;
};

}  // namespace rbm
