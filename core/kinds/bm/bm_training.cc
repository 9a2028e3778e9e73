#include "core/base/eigen.h"
#include "core/evaluate/exact.h"
#include "core/kinds/bm/bm_machine.h"
#include "core/kinds/kind.h"
#include "core/train/loop/monitor.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

// The log-likelihood of a bm, whose gradient is the units' products with the data clamped, less
// those when they run free. To the optimizer the couplings are weights with all units on both
// sides.
class BmObjective : public Objective {
 public:
  BmObjective(const Recipe& recipe, const TrainingData& data, const Bm& start)
      : recipe_(recipe),
        data_(data),
        key_(recipe.settings.seed),
        square_({start.couplings, start.Units(), start.Units()}, NeutralMeans(start.Units())) {
    std::ranges::copy(data.base_means, square_.state.input_means.begin());
    square_.state.output_means = square_.state.input_means;
    square_.absent = SelfCouplings(start.Units());
  }

  std::vector<ParameterBlock> Blocks() override { return {square_.block()}; }

  void ComputeGradients(const Batch& batch, const Execution& execution) override {
    const ChainSettings& settings = *recipe_.settings.chains;
    const Sites sites(square_.layers.visible, square_.layers.weights, data_.base_means);
    const RandomKey key = key_.With(Purpose::kNegativePhase).With(batch.step);
    const Matrix rows = ToMatrix(batch.Draw().view());
    const size_t samples = settings.Samples(batch.count);
    Matrix states(batch.count + samples, sites.units.size());
    const MatrixView clamped = states.view().Slice(0, batch.count);
    const MatrixView free = states.view().Slice(batch.count, samples);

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
    const bool persist = settings.sampler != Sampler::kCd && batch.step != 0;
    CopyRows(persist ? chains.chains.view() : SpreadRows(clamped, samples).view(), free);
    run(free, free, Purpose::kVisible, [&](SiteChain& chain) {
      chain.Release();
      for (size_t step = 0; step < settings.gibbs_steps; ++step) {
        execution.ThrowIfCancelled();
        chain.Sweep();
      }
    });

    States bits = sites.units.MakeStates(states.rows());
    CopyRows(states.view(), bits.view());
    chains.chains = States(bits.view().Slice(batch.count, samples));
    Gradient& gradient = square_.gradient;
    ComputeGradient(bits.view(), batch.count, states, gradient, execution);
    gradient.visible = gradient.hidden;
    gradient.visible_data_mean = gradient.hidden_data_mean;
  }

  std::vector<size_t> ScoredUpdates() const override {
    return SpaceCurvePoints(recipe_.updates, 10);
  }

  CurvePoint Score(const std::vector<Parameters>& result, size_t updates, Schedule& schedule,
                   const Execution& execution) override {
    Layer units = square_.layers.visible;
    units.bias = result[0].input_bias;
    const Sites sites(units, result[0].weights, data_.base_means);
    const bool summed = data_.holes || sites.units.size() > data_.train.cols();
    const States train = data_.train.DrawSample(
        summed ? tuning::kScoredRowsWithHoles : 2 * tuning::kScoredTrainRows, key_);
    CurvePoint scored{.updates = updates};
    double log_partition = 0;
    if (CountStates(sites.variables) <= 1 << 20) {
      log_partition = ExactLogPartition(sites, execution);
    } else {
      // Each point gets a hundredth of the sweeps of one training chain.
      const size_t steps =
          std::max<size_t>(100, recipe_.updates * recipe_.settings.chains->gibbs_steps / 100);
      log_partition =
          CombineShortRuns(TwoWayAis(sites, SpreadRows(train.view(), tuning::kScoringChains).view(),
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
      scored.valid_log_likelihood = score(data_.valid.DrawSample(
          summed ? tuning::kScoredRowsWithHoles : tuning::kScoredValidRows, key_));
    return scored;
  }

 private:
  Recipe recipe_;
  const TrainingData& data_;
  RandomKey key_;
  Trainable<Rbm> square_;
};

// Small random couplings reach the hidden units, which would otherwise all learn the same.
Bm InitialBm(const TrainingData& data, size_t hidden_units, uint64_t seed) {
  Bm bm{LayerWithMeans(data.train.layer(), data.base_means),
        UniformLayer(UnitType::kBinary, hidden_units)};
  const size_t first_hidden = bm.visible.size();
  bm.couplings = Matrix(first_hidden + hidden_units, first_hidden + hidden_units);
  if (hidden_units == 0) return bm;
  const Rbm start = InitialRbm(bm.visible, data.base_means, bm.hidden, seed);
  CopyRows(start.weights.view(), bm.couplings.view().Columns(first_hidden, hidden_units));
  CopyRows(start.transposed.view(),
           bm.couplings.view().Slice(first_hidden, hidden_units).Columns(0, first_hidden));
  return {start.visible, start.hidden, std::move(bm.couplings)};
}

class Bms : public Kind {
 public:
  Bms() : Kind({.number = 5, .name = "bm", .level_budget = 256}) {}

  std::vector<size_t> ChooseLayers(std::vector<size_t> given, const TrainingOptions& options,
                                   size_t /*rows*/, const Layer& visible) const override {
    if (given.size() > 1) {
      RejectWith(
          {"KIND"},
          "an unrestricted bm has one hidden layer; for {}, choose the kind dbn, autoencoder "
          "or dbm",
          given.size());
    }
    if (options.sampler == Sampler::kPt || options.sampler == Sampler::kPtt ||
        options.sparsity_target) {
      Reject(
          "a bm has no layers to temper or to make sparse; leave out the samplers pt and ptt, and "
          "sparsity_target");
    }
    // As many as are summed exactly at little cost.
    if (given.empty()) given = {std::min<size_t>(8, visible.size())};
    CheckBmShape(visible, given[0]);
    return given;
  }

  size_t TrainingBytes(const TrainingOptions& options, const std::vector<size_t>& layers,
                       size_t rows, const Layer& visible) const override {
    const Layer units = Bm{visible, UniformLayer(UnitType::kBinary, layers[0])}.Units();
    const Settings settings = RecipeFor(options, rows, units, false).settings;
    // The chains' states are floats.
    return 2 *
           (rbm::TrainingBytes(settings, units, units) + 32 * settings.batch_size * units.size());
  }

  std::shared_ptr<Machine> Train(const MachineTask& task) const override {
    const TrainingData& data = task.data;
    Bm bm = task.start != nullptr ? static_cast<const BmMachine*>(task.start)->bm()
                                  : InitialBm(data, task.layers[0], task.options.seed);
    const Recipe recipe =
        RecipeFor(task.options, data.train_rows, bm.Units(), data.holes || bm.hidden.size() != 0);
    const Parameters& square = task.stages.RunStage(
        "", true, recipe, data,
        [&](const Recipe& share) { return std::make_unique<BmObjective>(share, data, bm); })[0];
    // The two halves have differed by rounding alone.
    const auto couplings = AsEigen(square.weights.view());
    AsEigen(bm.couplings.view()) = (couplings + couplings.transpose()) / 2;
    const auto first_hidden = square.input_bias.begin() + bm.visible.size();
    bm.visible.bias.assign(square.input_bias.begin(), first_hidden);
    bm.hidden.bias.assign(first_hidden, square.input_bias.end());
    return std::make_shared<BmMachine>(std::move(bm), data.base_means);
  }

  bool Recognizes(const TensorReader& tensors) const override { return tensors.Has("couplings"); }

  std::shared_ptr<Machine> Load(TensorReader& tensors,
                                std::vector<float> base_means) const override {
    Bm bm{tensors.Visible()};
    if (tensors.Has("hidden_bias")) bm.hidden = tensors.Units("hidden_bias", UnitType::kBinary);
    const size_t units = bm.visible.size() + bm.hidden.size();
    bm.couplings = tensors.Weights("couplings", units, units);
    CheckBm(bm);
    if (!base_means.empty()) CheckMeans(bm.visible, base_means);
    return std::make_shared<BmMachine>(std::move(bm), std::move(base_means));
  }

 private:
  // Single sites are slower than their cost says, so there are few sweeps and half the work.
  static Recipe RecipeFor(const TrainingOptions& options, size_t rows, const Layer& units,
                          bool infers) {
    Recipe recipe = ChooseJointRecipe(options, rows, units, units.size(),
                                      {.gibbs_steps = 2, .effort = 0.5F, .infers = infers});
    // Few rows make sharp modes, and these chains have no jumps. At a rate near zero they would
    // stop moving between the modes, whose weights then drift apart.
    constexpr double kRowsOfLastRate = 1500;
    constexpr double kHighestLastRate = 0.3;
    if (recipe.settings.optimizer != Optimizer::kSgd)
      recipe.last_rate_factor = std::min(kHighestLastRate, kRowsOfLastRate / rows);
    return recipe;
  }
};

}  // namespace

const Kind& BmKind() {
  static const Bms kind;
  return kind;
}

const Kind& BmMachine::kind() const { return BmKind(); }

}  // namespace rbm
