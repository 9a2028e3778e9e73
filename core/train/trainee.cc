#include "core/train/trainee.h"

#include "core/train/monitor.h"

namespace rbm {
namespace {

class OneRbm : public Trainee {
 public:
  OneRbm(const Recipe& recipe, const TrainingData& data, Rbm start)
      : monitor_(recipe, data.train, data.valid, LayerWithMeans(start.visible, data.base_means)) {
    learners.emplace_back(recipe.settings, LearnerState(std::move(start), data.base_means));
  }

  void Gather(const Batch& batch, const Execution& execution) override {
    learners[0].Gather(batch.Draw().view(), {}, execution);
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
  Monitor monitor_;
};

}  // namespace

TrainingData::TrainingData(RowSet train_share, RowSet valid_share, const Team& members)
    : train(std::move(train_share)),
      valid(std::move(valid_share)),
      team(members),
      train_rows(team.Total(train.size())),
      valid_rows(team.Total(valid.size())),
      holes(team.Total(train.has_holes() ? 1 : 0) != 0),
      base_means(team.Mean(train.Means())) {
  const size_t lacking =
      team.Total(train.size() == 0 || (valid_rows != 0 && valid.size() == 0) ? 1 : 0);
  if (lacking != 0) {
    Reject("{} training and {} validation rows are too few to share among {} processes", train_rows,
           valid_rows, team.size());
  }
}

States Batch::Draw() const {
  States states = rows.MakeStates(count);
  rows.Draw(first, key, states.view());
  return states;
}

std::unique_ptr<Trainee> RbmTrainee(const Recipe& recipe, const TrainingData& data, Rbm start) {
  return std::make_unique<OneRbm>(recipe, data, std::move(start));
}

}  // namespace rbm
