// The Boltzmann machine's own rule: the units' products with the data clamped, less those when
// free.

#include "core/evaluate/exact.h"
#include "core/evaluate/site_sums.h"
#include "core/train/monitor.h"
#include "core/train/trainee.h"

namespace rbm {
namespace {

constexpr size_t kScoredChains = 48;

class CoupledUnits : public Trainee {
 public:
  CoupledUnits(const Recipe& recipe, const TrainingData& data, const Bm& start)
      : recipe_(recipe), data_(data), key_(recipe.settings.seed) {
    const Layer units = start.Units();
    std::vector<float> means = NeutralMeans(units);
    std::ranges::copy(data.base_means, means.begin());
    LearnerState state({start.couplings, units, units}, means);
    state.hidden_means = means;
    learners.emplace_back(recipe.settings, std::move(state))
        .set_absent_weights(SelfCouplings(units));
  }

  // With the same states on both sides, the RBM's gradient and update are those of the machine.
  void Gather(const Batch& batch, const Execution& execution) override {
    const Settings& settings = recipe_.settings;
    Learner& learner = learners[0];
    const Sites sites = SitesOf(learner.state().rbm);
    const RandomKey key = key_.With(Purpose::kNegativePhase).With(learner.state().steps);
    const Matrix rows = ToMatrix(batch.Draw().view());
    const size_t chains = NegativePhase::Samples(settings, batch.count);
    Matrix states(batch.count + chains, sites.units.size());
    const MatrixView clamped = states.view().Slice(0, batch.count);
    const MatrixView free = states.view().Slice(batch.count, chains);

    const auto run = [&](ConstMatrixView from, MatrixView to, Purpose purpose, const auto& sweep) {
      execution.ParallelFor(to.rows, to.rows * sites.SweepCost(), [&](size_t r) {
        SiteChain chain(sites, from.row(r), key.With(purpose).With(r));
        sweep(chain);
        std::ranges::copy(chain.state(), to.row(r).begin());
      });
    };
    if (rows.cols() == clamped.cols && !HasHoles(rows.view())) {
      CopyRows(rows.view(), clamped);
    } else {
      run(rows.view(), clamped, Purpose::kHoles, [&](SiteChain& chain) {
        for (size_t step = 1; step <= settings.filling_steps; ++step)
          chain.Sweep(std::min(1.0F, 2.0F * step / settings.filling_steps));
      });
    }
    const bool persist = settings.sampler != Sampler::kCd && learner.state().steps != 0;
    CopyRows(persist ? learner.chains().view() : SpreadRows(clamped, chains).view(), free);
    run(free, free, Purpose::kVisible, [&](SiteChain& chain) {
      chain.Release();
      for (size_t step = 0; step < settings.gibbs_steps; ++step) {
        execution.ThrowIfCancelled();
        chain.Sweep();
      }
    });

    States bits = sites.units.MakeStates(states.rows());
    CopyRows(states.view(), bits.view());
    learner.chains() = States(bits.view().Slice(batch.count, chains));
    Gradient& gradient = learner.gradient();
    ComputeGradient(bits.view(), batch.count, states, gradient, execution);
    gradient.visible = gradient.hidden;
    gradient.visible_data_mean = gradient.hidden_data_mean;
  }

  std::vector<size_t> Checkpoints() const override { return SpaceCheckpoints(recipe_.updates, 10); }

  Checkpoint Score(const std::vector<Rbm>& result, size_t updates, Schedule& schedule,
                   const Execution& execution) override {
    const Sites sites = SitesOf(result[0]);
    const bool summed = data_.holes || sites.units.size() > data_.train.cols();
    const States train = data_.train.DrawSample(summed ? 400 : 2000, key_);
    Checkpoint scored{.updates = updates};
    double log_partition = 0;
    if (CountStates(sites.variables) <= 1 << 20) {
      log_partition = ExactLogPartition(sites, execution);
    } else {
      const size_t steps =
          std::max<size_t>(100, recipe_.updates * recipe_.settings.gibbs_steps / 100);
      log_partition = Reconcile(TwoWayAis(sites, SpreadRows(train.view(), kScoredChains).view(),
                                          steps, schedule, key_, execution),
                                schedule, scored);
    }
    const auto score = [&](const States& rows) {
      std::vector<double> energies(rows.rows());
      Marginalize(sites, rows.view(), {.free_energies = energies, .key = key_}, execution);
      return -Mean(energies).value - log_partition;
    };
    scored.train_log_likelihood = score(train);
    if (data_.valid.size() != 0)
      scored.valid_log_likelihood = score(data_.valid.DrawSample(summed ? 400 : 10'000, key_));
    return scored;
  }

 private:
  Sites SitesOf(const Rbm& square) const {
    return {square.visible, square.weights, data_.base_means};
  }

  Recipe recipe_;
  const TrainingData& data_;
  RandomKey key_;
};

}  // namespace

std::unique_ptr<Trainee> BmTrainee(const Recipe& recipe, const TrainingData& data,
                                   const Bm& start) {
  return std::make_unique<CoupledUnits>(recipe, data, start);
}

}  // namespace rbm
