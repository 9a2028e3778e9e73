// Joint training of a DBM: mean-field inference for the data, and persistent chains for the model.

#include "core/evaluate/missing.h"
#include "core/model/mean_field.h"
#include "core/train/monitor.h"
#include "core/train/trainee.h"

namespace rbm {
namespace {

// More change the gradient less than its noise does.
constexpr size_t kTrainingSweeps = 6;

class JoinedDbm : public Trainee {
 public:
  JoinedDbm(const Recipe& recipe, const TrainingData& data, const Model& start)
      : layers_(start.upper),
        monitor_(recipe, data.train, data.valid,
                 LayerWithMeans(JoinedLayer(start.stack(), Side::kVisible),
                                JoinLevels(start.TypicalMeans(), Side::kVisible)),
                 std::bind_front(&JoinedDbm::MeanBound, this)) {
    layers_.insert(layers_.begin(), start.rbm);
    LearnerState state(Join(start.stack()), JoinLevels(start.TypicalMeans(), Side::kVisible));
    state.hidden_means = JoinLevels(start.TypicalMeans(), Side::kHidden);
    learners.emplace_back(recipe.settings, std::move(state))
        .set_absent_weights(AbsentWeights(start.stack()));
  }

  // The layers are independent under mean field, so one side may be drawn. Its states are then
  // bits, which makes the gradient's product several times faster.
  void Gather(const Batch& batch, const Execution& execution) override {
    Learner& learner = learners[0];
    const MeanField field =
        Settle(learner.state().rbm, batch.Draw().view(), kTrainingSweeps, execution);
    const Matrix visible = field.Joined(Side::kVisible);
    learner.Gather(Draw(visible, field, batch.key.With(Purpose::kLayers).With(batch.first)).view(),
                   field.Joined(Side::kHidden).view(), execution);
    learner.gradient().visible_data_mean = ColumnMeans(visible.view());
  }

  std::vector<size_t> Checkpoints() const override { return monitor_.checkpoints(); }

  Checkpoint Score(const std::vector<Rbm>& result, size_t updates, Schedule& schedule,
                   const Execution& execution) override {
    return monitor_.Score(result[0], updates, schedule, execution);
  }

  std::vector<Diagnosis> Diagnose(const std::vector<Rbm>& result,
                                  const Execution& execution) const override {
    return DiagnoseUnits(result[0], monitor_.train_sample(), execution);
  }

 private:
  MeanField Settle(const Rbm& joined, RowsView rows, size_t sweeps, const Execution& execution) {
    Split(joined, layers_);
    const Stack stack = StackOf(layers_);
    const LearnerState& state = learners[0].state();
    return {stack,    SplitLevels(stack, state.visible_means, state.hidden_means), rows, {}, sweeps,
            execution};
  }

  States Draw(Matrix means, const MeanField& field, RandomKey key) const {
    field.DrawHoles(key.With(Purpose::kHoles), means.view().Columns(0, layers_[0].visible.size()));
    return Binarize(learners[0].state().rbm.visible, means.view(), key, 0);
  }

  double MeanBound(const Rbm& joined, RowsView rows, States* states, const Execution& execution) {
    const MeanField field = Settle(joined, rows, MeanField::kSweeps, execution);
    if (states != nullptr) *states = Draw(field.Joined(Side::kVisible), field, {});
    return Mean(field.FreeEnergies()).value;
  }

  // The joined parameters that were last asked about.
  std::vector<Rbm> layers_;
  Monitor monitor_;
};

}  // namespace

std::unique_ptr<Trainee> DbmTrainee(const Recipe& recipe, const TrainingData& data,
                                    const Model& start) {
  return std::make_unique<JoinedDbm>(recipe, data, start);
}

}  // namespace rbm
