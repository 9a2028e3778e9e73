#pragma once

#include "core/evaluate/ais.h"
#include "core/train/data/training_data.h"
#include "core/train/optimizer/negative_phase.h"
#include "core/train/optimizer/parameters.h"
#include "core/train/summary.h"

namespace rbm {

// What a training run maximizes. It owns the parameters that are being trained, and gives the loop
// their gradients and their scores. It borrows the data, and one thread uses it at a time.
class Objective {
 public:
  virtual ~Objective() = default;

  // They stay valid as long as the objective does.
  virtual std::vector<ParameterBlock> Blocks() = 0;
  // Fills in every block's gradient.
  virtual void ComputeGradients(const Batch& batch, const Execution& execution) = 0;

  // The updates after which to score, rising to the run's last.
  virtual std::vector<size_t> ScoredUpdates() const = 0;
  // `result` has each block's values. Fills in all but the epochs. `schedule` is for AIS, and is
  // handed from one point of the curve to the next.
  virtual CurvePoint Score(const std::vector<Parameters>& result, size_t updates,
                           Schedule& schedule, const Execution& execution) = 0;
  // Of the result that was scored last.
  virtual std::vector<Diagnosis> Diagnose(const std::vector<Parameters>& /*result*/,
                                          const Execution& /*execution*/) const {
    return {};
  }

  // Empty if its gradient needs no samples.
  NegativePhase chains;
};

}  // namespace rbm
