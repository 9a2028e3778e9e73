#include "core/sample/parallel_tempering.h"

#include <cmath>
#include <numeric>

namespace rbm {

Ladders::Ladders(RowsView start, size_t rungs)
    : betas(rungs),
      visible(start.rows() * rungs, start.cols(), start.packed()),
      occupants(start.rows() * rungs),
      accepted(rungs - 1),
      attempted(rungs - 1) {
  for (size_t rung = 0; rung < rungs; ++rung) betas[rung] = static_cast<float>(rung) / (rungs - 1);
  std::iota(occupants.begin(), occupants.end(), 0);
  for (size_t row = 0; row < visible.rows(); ++row) {
    CopyRows(start.Slice(row / rungs, 1), visible.view().Slice(row, 1));
  }
}

void Ladders::Step(const TemperedRbm& path, size_t step, ChainStreams streams,
                   const Execution& execution) {
  const size_t hidden_units = path.rbm().hidden.size();
  const RandomKey swap_key = streams.key.With(Purpose::kSwap).With(step);
  const ChainStreams chain_streams{streams.key, streams.first_chain * rungs()};
  Matrix fields(visible.rows(), hidden_units);
  Infer(path.rbm(), Side::kHidden, visible.view(), {.fields = fields.view()}, execution);

  std::vector<float> chances(visible.rows());
  std::vector<float> chain_betas(visible.rows());
  States hidden = path.rbm().hidden.MakeStates(visible.rows());
  Outputs draw_hidden = chain_streams.Draw(Side::kHidden, step, hidden.view());
  draw_hidden.betas = chain_betas;
  execution.ParallelFor(count(), visible.rows() * hidden_units * 64, [&](size_t ladder) {
    const size_t first = ladder * rungs();
    for (size_t rung = step % 2; rung + 1 < rungs(); rung += 2) {
      uint32_t& hot = occupants[first + rung];
      uint32_t& cold = occupants[first + rung + 1];
      const auto gain = [&](uint32_t row) {
        return path.LogRatio(visible.view(), row, fields.row(row), betas[rung], betas[rung + 1]);
      };
      const double chance = std::exp(std::min(0.0, gain(hot) - gain(cold)));
      chances[first + rung] = static_cast<float>(chance);
      if (swap_key.With(chain_streams.first_chain + first + rung).Uniform() < chance) {
        std::swap(hot, cold);
      }
    }
    for (size_t rung = 0; rung < rungs(); ++rung)
      chain_betas[occupants[first + rung]] = betas[rung];
    path.rbm().hidden.Activate(fields.view().Slice(first, rungs()), draw_hidden, first);
  });
  path.DrawVisible(hidden.view(), chain_betas,
                   chain_streams.Draw(Side::kVisible, step, visible.view()), execution);

  constexpr float kRetention = 0.95F;
  for (size_t rung = step % 2; rung + 1 < rungs(); rung += 2) {
    accepted[rung] *= kRetention;
    attempted[rung] = attempted[rung] * kRetention + static_cast<float>(count());
    for (size_t ladder = 0; ladder < count(); ++ladder) {
      accepted[rung] += chances[ladder * rungs() + rung];
    }
  }
}

// Rejection rates add up to a measure of length along the path; equal pieces of it swap equally.
void Ladders::Adapt() {
  const std::vector<float> rates = SwapRates();
  std::vector<double> length(rungs());
  for (size_t rung = 1; rung < rungs(); ++rung) {
    length[rung] = length[rung - 1] + std::max(1e-3, 1.0 - rates[rung - 1]);
  }
  const std::vector<float> old = betas;
  size_t below = 0;
  for (size_t rung = 1; rung + 1 < rungs(); ++rung) {
    const double wanted = length.back() * rung / (rungs() - 1);
    while (length[below + 1] < wanted) ++below;
    const double part = (wanted - length[below]) / (length[below + 1] - length[below]);
    // Half way only: the rates are noisy, and lag behind the betas.
    betas[rung] = (old[rung] + std::lerp(old[below], old[below + 1], static_cast<float>(part))) / 2;
  }
}

void Ladders::CopyColdest(StatesView out) const {
  for (size_t ladder = 0; ladder < count(); ++ladder) {
    CopyRows(visible.view().Slice(occupants[(ladder + 1) * rungs() - 1], 1), out.Slice(ladder, 1));
  }
}

std::vector<float> Ladders::SwapRates() const {
  std::vector<float> rates(accepted.size());
  for (size_t i = 0; i < rates.size(); ++i) rates[i] = accepted[i] / std::max(attempted[i], 1.0F);
  return rates;
}

}  // namespace rbm
