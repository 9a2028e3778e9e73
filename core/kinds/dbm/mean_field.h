#pragma once

#include "core/kinds/dbm/joined_layers.h"

namespace rbm {

// Mean-field inference in a DBM: finds, for each row, the independent units that are closest to the
// posterior over the hidden layers and the row's holes. All the work is done in the constructor. It
// borrows the stack's RBMs.
class MeanField {
 public:
  static constexpr size_t kSweeps = 20;

  // The missing values of `rows` are inferred too. Every unit starts at its `typical` mean. Unless
  // `top` is empty, the highest layer is held at its rows.
  MeanField(Stack stack, const Levels& typical, RowsView rows, RowsView top, size_t sweeps,
            const Execution& execution = {});

  // At level 0, the rows with their holes filled.
  ConstMatrixView means(size_t level) const { return means_[level].view(); }
  // Of the hidden layers.
  ConstMatrixView fields(size_t level) const { return fields_[level].view(); }
  // The means of one side's layers, beside each other.
  Matrix Joined(Side side) const;
  // Overwrites the cells of `rows` that were missing with draws.
  void DrawHoles(RandomKey key, MatrixView rows) const;

  // The variational free energy of each row, which is never below the true one.
  std::vector<double> FreeEnergies() const;

 private:
  void UpdateHidden(size_t level);
  void UpdateHoles();
  // A level's bias, and its input from below.
  Matrix FromBelow(size_t level) const;
  double VisibleEnergy(size_t row) const;

  Stack stack_;
  Execution execution_;
  // Empty unless there are holes.
  Matrix known_;
  BitMatrix barred_;
  std::vector<Matrix> fields_;
  std::vector<Matrix> means_;
  Matrix first_from_below_;
};

}  // namespace rbm
