#pragma once

// Finding a model's log Z, and judging one estimate of it against another. An estimate is only as
// good as the rows that it was made from, so later rows are held against it.

#include "core/model/model.h"

namespace rbm {

// Some rows, as far as they bear on log Z.
struct Evidence {
  // More than this many different rows tell annealing nothing new.
  static constexpr size_t kEnoughRows = 128;

  // Reads all the rows, and borrows their source.
  Evidence(const Model& model, RowSource source, const Execution& execution);

  // Whether the rows prove the estimate too low.
  bool Refutes(const LogPartition& estimate) const;
  // Whether they are so many more than those behind the estimate that another is worth its cost.
  bool KnowsMoreThan(const LogPartition& estimate) const;

  RowSource rows;
  size_t different_rows = 0;
  bool holes = false;
  LogPartitionBound bound;
};

LogPartition SumLogPartition(const Model& model, uint64_t seed, const Execution& execution = {});

// By AIS. `reserve_memory` is told what that takes.
LogPartition AnnealLogPartition(const Model& model, const Evidence& evidence, uint64_t seed,
                                const std::function<void(size_t)>& reserve_memory,
                                const Execution& execution = {});

// The estimate as it is, unless it has missed a mode that the rows show or a search finds. Then
// chains that start in that mode make another.
LogPartition WithMissedMode(const Model& model, const LogPartition& estimate,
                            const Evidence& evidence, const Execution& execution = {});

// Forward AIS can miss mass but hardly invent it, so of two estimates that disagree, the higher is
// the better one. Of two that agree the earlier stays, so that scores do not move.
bool IsClearlyBelow(const LogPartition& estimate, const LogPartition& other);
bool Replaces(const LogPartition& fresh, const LogPartition& kept);

}  // namespace rbm
