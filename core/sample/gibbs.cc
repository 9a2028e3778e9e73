#include "core/sample/gibbs.h"

namespace rbm {

void RunGibbs(const Rbm& rbm, RowsView start, size_t steps, ChainStreams streams, BitsView visible,
              MatrixView probabilities, const Execution& execution) {
  BitMatrix hidden(start.rows(), rbm.hidden.size());
  for (size_t step = 0; step < steps; ++step) {
    execution.ThrowIfCancelled();
    Infer(rbm, Side::kHidden, step == 0 ? start : visible,
          streams.Draw(Side::kHidden, step, hidden.view()), execution);
    Activation down = streams.Draw(Side::kVisible, step, visible);
    if (step + 1 == steps) down.probabilities = probabilities;
    Infer(rbm, Side::kVisible, hidden.view(), down, execution);
  }
}

}  // namespace rbm
