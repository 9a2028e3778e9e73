#include "core/sample/mixture_path.h"

#include <cmath>

#include "core/base/eigen.h"
#include "core/base/log_sum.h"

namespace rbm {
namespace {

// Of a fixed size, so that Eigen sums it in one order wherever it lies.
using PerCluster = Eigen::Array<float, kMostClusters, 1>;

PerCluster Padded(std::span<const float> values, float padding) {
  PerCluster padded = PerCluster::Constant(padding);
  padded.head(values.size()) = AsArray(values);
  return padded;
}

Components HiddenUnitsAt(const Rbm& rbm, const Matrix& means) {
  Matrix fields(means.rows(), rbm.hidden.size());
  Infer(rbm, Side::kHidden, means.view(), {.fields = fields.view()});
  return {rbm.hidden, std::move(fields)};
}

}  // namespace

MixturePath::MixturePath(const Rbm& rbm, const Mixture& mixture)
    : rbm_(rbm),
      mixture_(mixture),
      visible_(rbm.visible, mixture),
      hidden_(HiddenUnitsAt(rbm, mixture.means)) {}

MixturePath MixturePath::Given(std::span<const float> known) const {
  Matrix means = mixture_.means;
  for (size_t k = 0; k < means.rows(); ++k)
    AsArray(means.row(k)) = AsArray(known).isNaN().select(AsArray(means.row(k)), AsArray(known));
  MixturePath given = *this;
  given.hidden_ = HiddenUnitsAt(rbm_, means);
  return given;
}

MixtureChains::MixtureChains(const MixturePath& path, size_t chains, ChainStreams streams,
                             Execution execution, ConstBitsView barred)
    : path_(path),
      streams_(streams),
      execution_(std::move(execution)),
      barred_(barred),
      clusters_(chains),
      hidden_(path.rbm().hidden.MakeStates(chains)),
      visible_fields_(chains, path.rbm().visible.size()),
      hidden_fields_(chains, path.rbm().hidden.size()),
      tempered_(path.rbm().visible) {}

void MixtureChains::StartInClusters(std::span<const double> chances, StatesView visible) {
  const ChainStreams start = streams_.With(Purpose::kChainStart);
  for (size_t r = 0; r < clusters_.size(); ++r) {
    const double place = start.key.Uniform() + static_cast<double>(r) / clusters_.size();
    clusters_[r] = Pick(chances, std::fmod(place, 1));
  }
  path_.visible().Draw(clusters_, VisibleDraw(start, 0, visible));
  path_.hidden().Draw(clusters_, start.Draw(Side::kHidden, 0, hidden_.view()));
}

void MixtureChains::StartAt(RowsView visible) {
  Infer(path_.rbm(), Side::kHidden, visible,
        streams_.With(Purpose::kChainStart).Draw(Side::kHidden, 0, hidden_.view()), execution_);
}

void MixtureChains::Move(RowsView visible, float from, float to, std::span<double> log_weights,
                         StatesView drawn) {
  execution_.ThrowIfCancelled();
  const Rbm& rbm = path_.rbm();
  Infer(rbm, Side::kHidden, visible, {.fields = hidden_fields_.view()}, execution_);
  Matrix scores = path_.visible().Scores(visible, execution_);
  AsEigen(scores.view()) += AsEigen(path_.hidden().Scores(hidden_.view(), execution_).view());
  for (size_t r = 0; r < clusters_.size(); ++r)
    Weigh(visible, r, scores.row(r), from, to, log_weights[r]);

  Draw(rbm.hidden, path_.hidden(), to, hidden_fields_,
       streams_.Draw(Side::kHidden, step_, hidden_.view()));
  Infer(rbm, Side::kVisible, hidden_.view(), {.fields = visible_fields_.view()}, execution_);
  AsArray(tempered_.precision) =
      to * AsArray(rbm.visible.precision) + (1 - to) * AsArray(path_.visible().layer().precision);
  Draw(tempered_, path_.visible(), to, visible_fields_, VisibleDraw(streams_, step_++, drawn));
}

void MixtureChains::Weigh(RowsView visible, size_t chain, std::span<const float> scores, float from,
                          float to, double& log_weight) {
  const float best = *std::ranges::max_element(scores);
  const PerCluster gaps = Padded(scores, best) - best;
  const PerCluster shares = Padded(path_.shares(), 0);
  const auto weights_at = [&](float beta) -> PerCluster {
    return shares * ((1 - beta) * gaps).max(kLowestExponent).exp();
  };
  const PerCluster weights = weights_at(to);
  const double sum = weights.cast<double>().sum();
  const Layer& base = path_.visible().layer();
  const double slope = Dot(hidden_.view().Slice(chain, 1), hidden_fields_.row(chain)) -
                       path_.rbm().visible.Energy(visible, chain) +
                       (base.discrete() ? 0 : base.Energy(visible, chain)) - best;
  log_weight += (double{to} - from) * slope + std::log(sum / weights_at(from).cast<double>().sum());

  const RandomKey key = streams_.key.With(Purpose::kClusters).With(step_);
  const Eigen::Array<double, kMostClusters, 1> chances = weights.cast<double>();
  clusters_[chain] =
      Pick({chances.data(), scores.size()}, sum * key.With(streams_.first_chain + chain).Uniform());
}

Outputs MixtureChains::VisibleDraw(ChainStreams streams, size_t step, StatesView states) const {
  Outputs draw = streams.Draw(Side::kVisible, step, states);
  draw.barred = barred_;
  return draw;
}

void MixtureChains::Draw(const Layer& layer, const Components& base, float beta, Matrix& fields,
                         const Outputs& draw) const {
  for (size_t r = 0; r < fields.rows(); ++r) {
    auto field = AsArray(fields.row(r));
    field = beta * field + (1 - beta) * AsArray(base.field(clusters_[r]));
  }
  layer.Activate(fields.view(), draw);
}

}  // namespace rbm
