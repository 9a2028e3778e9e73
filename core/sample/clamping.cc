#include "core/sample/clamping.h"

#include <cmath>

#include "core/base/log_sum.h"

namespace rbm {

ClampedChains::ClampedChains(const TemperedRbm& path, ConstMatrixView known, ChainStreams streams,
                             const Execution& execution)
    : path_(path),
      known_(known),
      streams_(streams.With(Purpose::kHoles)),
      execution_(execution),
      drawn_(path.rbm().visible.MakeStates(known.rows)),
      hidden_(path.rbm().hidden.MakeStates(known.rows)),
      holes_(known.rows, known.cols),
      barred_(path.rbm().visible.Barred(known)) {
  bool packed = path.rbm().visible.discrete();
  for (size_t r = 0; r < known.rows; ++r) {
    for (size_t u = 0; u < known.cols; ++u) {
      const float value = known.row(r)[u];
      holes_.view().row(r)[u / kWordBits] |= uint64_t{std::isnan(value)} << (u % kWordBits);
      packed &= !(value > 0 && value < 1);
    }
  }
  visible_ = States(known.rows, known.cols, packed);
  CopyRows(known, visible_.view());
  path.DrawFromBase(streams_, drawn_.view(), barred_.view());
  Merge();
}

void ClampedChains::Merge() {
  const StatesView visible = visible_.view();
  const RowsView drawn = drawn_.view();
  for (size_t r = 0; r < visible.rows(); ++r) {
    const std::span<const uint64_t> holes = holes_.view().row(r);
    if (!visible.packed()) {
      ForEachOne(holes, [&](size_t u) { visible.floats().row(r)[u] = drawn.At(r, u); });
      continue;
    }
    const std::span<uint64_t> words = visible.bits().row(r);
    for (size_t w = 0; w < words.size(); ++w)
      words[w] ^= (words[w] ^ drawn.bits().row(r)[w]) & holes[w];
  }
}

void ClampedChains::Move(RowsView from, std::span<const float> betas, MatrixView fields,
                         MatrixView hidden_means, MatrixView visible_means) {
  execution_.ThrowIfCancelled();
  Outputs up = streams_.Draw(Side::kHidden, step_, hidden_.view());
  up.means = hidden_means;
  path_.DrawHidden(from, betas, up, fields, execution_);
  Outputs down = streams_.Draw(Side::kVisible, step_++, drawn_.view());
  down.means = visible_means;
  down.barred = barred_.view();
  path_.DrawVisible(hidden_.view(), betas, down, execution_);
}

void ClampedChains::StartAt(std::span<const float> means) {
  Matrix neutral(known_);
  for (size_t r = 0; r < neutral.rows(); ++r)
    ForEachOne(holes_.view().row(r), [&](size_t u) { neutral(r, u) = means[u]; });
  Move(neutral.view(), {}, {}, {}, {});
  Merge();
}

void ClampedChains::Step(MatrixView hidden_means, MatrixView visible_means) {
  Move(visible(), {}, {}, hidden_means, visible_means);
  Merge();
}

std::vector<double> ClampedChains::Anneal(size_t steps) {
  const Layer& base = path_.base();
  const Layer& hidden = path_.rbm().hidden;
  // At beta 0 the units are independent, so the missing ones sum out one by one.
  std::vector<double> estimates(known_.rows, hidden.LogNormalizer(hidden.bias, 0));
  for (size_t r = 0; r < known_.rows; ++r) estimates[r] += base.LogWeight(base.bias, known_, r);

  Matrix fields(known_.rows, hidden.size());
  for (size_t step = 0; step < steps; ++step) {
    const float from = static_cast<float>(step) / steps;
    const float to = static_cast<float>(step + 1) / steps;
    Move(visible(), std::vector<float>(known_.rows, to), fields.view(), {}, {});
    for (size_t r = 0; r < known_.rows; ++r)
      estimates[r] += path_.LogRatio(visible_.view(), r, fields.row(r), from, to);
    Merge();
  }
  return estimates;
}

std::vector<double> ClampedChains::Anneal(const MixturePath& clusters, size_t steps) {
  const MixturePath path = clusters.Given(known_.row(0));
  std::vector<double> chances;
  for (size_t k = 0; const float share : path.shares()) {
    chances.push_back(std::log(share) + path.visible().LogProbability(k++, known_));
  }
  std::vector<double> estimates(known_.rows, Normalize(chances));
  MixtureChains chains(path, known_.rows, streams_.With(Purpose::kForward), execution_,
                       barred_.view());
  chains.StartInClusters(chances, drawn_.view());
  Merge();
  for (size_t step = 0; step < steps; ++step) {
    chains.Move(visible(), static_cast<float>(step) / steps, static_cast<float>(step + 1) / steps,
                estimates, drawn_.view());
    Merge();
  }
  return estimates;
}

void ClampedChains::Resample(std::span<const size_t> parents) {
  const States before = visible_;
  for (size_t r = 0; r < parents.size(); ++r)
    CopyRows(before.view().Slice(parents[r], 1), visible_.view().Slice(r, 1));
}

void DrawHoles(const TemperedRbm& path, std::span<const float> means, MatrixView rows, size_t steps,
               RandomKey key, const Execution& execution) {
  const std::vector<size_t> places = RowsWithHoles(rows);
  if (places.empty()) return;
  const States known = PickRows(rows, places);
  ClampedChains chains(path, known.view().floats(), {key}, execution);
  chains.StartAt(means);
  for (size_t step = 1; step < steps; ++step) chains.Step();
  for (size_t r = 0; r < places.size(); ++r)
    CopyRows(chains.visible().Slice(r, 1), rows.Slice(places[r], 1));
}

void DrawHoles(const Rbm& rbm, std::span<const float> means, MatrixView rows, size_t steps,
               RandomKey key, const Execution& execution) {
  const Layer base = LayerWithMeans(rbm.visible, means);
  DrawHoles(TemperedRbm(rbm, base), means, rows, steps, key, execution);
}

}  // namespace rbm
