#pragma once

#include "core/train/loop/monitor.h"
#include "core/train/loop/objective.h"
#include "core/train/optimizer/likelihood_gradient.h"

namespace rbm {

// The log-likelihood of the rows under one RBM. A model that is an RBM with some of its visible
// units hidden from the data derives from it, and infers those units for each batch.
class RbmObjective : public Objective {
 public:
  RbmObjective(const Recipe& recipe, const TrainingData& data, Rbm start,
               const std::vector<float>& visible_means, Monitor::PartialEnergy energy = nullptr)
      : settings_(recipe.settings),
        rbm_(std::move(start), visible_means),
        gradient_(LayerWithMeans(rbm_.layers.visible, visible_means)),
        monitor_(recipe, data.train, data.valid, LayerWithMeans(rbm_.layers.visible, visible_means),
                 std::move(energy)) {}

  std::vector<ParameterBlock> Blocks() override { return {rbm_.block()}; }
  void ComputeGradients(const Batch& batch, const Execution& execution) override {
    ComputeGradient(batch.step, batch.Draw().view(), {}, execution);
  }

  std::vector<size_t> ScoredUpdates() const override { return monitor_.scored_updates(); }
  CurvePoint Score(const std::vector<Parameters>& result, size_t updates, Schedule& schedule,
                   const Execution& execution) override {
    return monitor_.Score(Rounded(RbmOf(result)), updates, schedule, execution);
  }
  std::vector<Diagnosis> Diagnose(const std::vector<Parameters>& result,
                                  const Execution& execution) const override {
    return DiagnoseUnits(RbmOf(result), monitor_.train_sample(), execution);
  }

 protected:
  Trainable<Rbm>& rbm() { return rbm_; }
  // As LikelihoodGradient::Compute().
  void ComputeGradient(size_t step, RowsView visible, ConstMatrixView hidden_means,
                       const Execution& execution) {
    gradient_.Compute(settings_, step, visible, hidden_means, rbm_, chains, execution);
  }

 private:
  Rbm RbmOf(const std::vector<Parameters>& result) const {
    return RbmWith(result[0], rbm_.layers.visible, rbm_.layers.hidden);
  }

  Settings settings_;
  Trainable<Rbm> rbm_;
  LikelihoodGradient gradient_;
  Monitor monitor_;
};

}  // namespace rbm
