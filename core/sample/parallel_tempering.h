#pragma once

#include <cstdint>
#include <vector>

#include "core/sample/tempered.h"

namespace rbm {

// Independent ladders of chains that swap temperatures. Even and odd neighbours take turns, which
// carries a chain from end to end in a time linear in the rungs. All ladders share their betas.
// A plain value, so that a trainer can copy and store it.
struct Ladders {
  Ladders() = default;
  // Every chain of a ladder starts at that ladder's row of `start`.
  Ladders(RowsView start, size_t rungs);

  size_t rungs() const { return betas.size(); }
  size_t count() const { return visible.rows() / rungs(); }

  // One round of swaps and one Gibbs step of every chain. The keys of `streams` must differ from
  // step to step or the steps must, and its first chain counts ladders.
  void Step(const TemperedRbm& path, size_t step, ChainStreams streams,
            const Execution& execution = {});

  // Respaces the betas so that all neighbours swap equally often.
  void Adapt();

  // The state of each ladder's chain at beta 1.
  void CopyColdest(StatesView out) const;

  // For each pair of neighbours, hottest first: the recent share of swaps that were accepted.
  std::vector<float> SwapRates() const;

  // Rising from 0 to 1.
  std::vector<float> betas;
  States visible;
  // At [ladder * rungs + rung], the row of `visible` that stands there.
  std::vector<uint32_t> occupants;
  std::vector<float> accepted;
  std::vector<float> attempted;
};

}  // namespace rbm
