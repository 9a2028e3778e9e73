#include "core/sample/gibbs.h"

namespace rbm {

void RunGibbs(const Rbm& rbm, RowsView start, size_t steps, ChainStreams streams,
              StatesView visible, MatrixView means, const Execution& execution) {
  States hidden = rbm.hidden.MakeStates(start.rows());
  for (size_t step = 0; step < steps; ++step) {
    execution.ThrowIfCancelled();
    Infer(rbm, Side::kHidden, step == 0 ? start : RowsView(visible),
          streams.Draw(Side::kHidden, step, hidden.view()), execution);
    Outputs down = streams.Draw(Side::kVisible, step, visible);
    if (step + 1 == steps) down.means = means;
    Infer(rbm, Side::kVisible, hidden.view(), down, execution);
  }
}

}  // namespace rbm
