#pragma once

#include <vector>

#include "core/evaluate/ais.h"
#include "core/train/data/row_set.h"
#include "core/train/recipe.h"
#include "core/train/summary.h"

namespace rbm {

// Draws the learning curve of an RBM: it estimates the likelihood of a fixed sample of the training
// and validation rows, by short runs of AIS, within a small share of the run's own work.
class Monitor {
 public:
  // The mean free energy of rows that have only some of the visible units. Also gives states of all
  // those units, unless the pointer is null.
  using PartialEnergy = std::function<double(const Rbm&, RowsView, States*, const Execution&)>;

  // `valid` may be empty.
  Monitor(const Recipe& recipe, const RowSet& train, const RowSet& valid, Layer base,
          PartialEnergy partial_energy = nullptr);

  // The updates after which to score, rising to the run's last.
  const std::vector<size_t>& scored_updates() const { return scored_updates_; }
  // Without holes, once a point has been scored.
  RowsView train_sample() const { return (filled_.rows() != 0 ? filled_ : train_).view(); }

  // Fills in all but the epochs. `schedule` is handed from one point to the next.
  CurvePoint Score(const Rbm& rbm, size_t updates, Schedule& schedule, const Execution& execution);

 private:
  double CostOfRows() const;
  // Also fills in how far the estimate can be trusted.
  double AnnealLogPartition(const Rbm& rbm, size_t steps, Schedule& schedule, CurvePoint& scored,
                            const Execution& execution) const;
  double MeanFreeEnergy(const Rbm& rbm, const States& rows, States* filled,
                        const Execution& execution) const;

  RandomKey key_;
  Layer base_;
  PartialEnergy partial_energy_;
  States train_;
  States valid_;
  States filled_;
  std::vector<size_t> scored_updates_;
  // The Gibbs steps of one chain that each update earns for scoring.
  double allowance_ = 0;
};

// At most `count`, rising to `updates`.
std::vector<size_t> SpaceCurvePoints(size_t updates, size_t count);

// log Z from short runs of AIS each way. Also improves the schedule, and fills in how far the
// estimate can be trusted.
double CombineShortRuns(const std::array<AisRun, 2>& runs, Schedule& schedule, CurvePoint& scored);

// Whether the validation likelihood fell from `earlier` to `later` while the training one rose.
bool Overfits(const CurvePoint& earlier, const CurvePoint& later);

// Whether even the training likelihood fell, as it does when chains stay in their modes and the
// modes' weights drift apart.
bool Drifts(const CurvePoint& earlier, const CurvePoint& later);

// What the learning curve and the swap rates show.
std::vector<Diagnosis> DiagnoseRun(const TrainingSummary& summary);

}  // namespace rbm
