#include "core/train/optimizer/likelihood_gradient.h"

#include "core/sample/clamping.h"

namespace rbm {

void LikelihoodGradient::Compute(const Settings& settings, size_t step, RowsView batch,
                                 ConstMatrixView hidden_means, Trainable<Rbm>& rbm,
                                 NegativePhase& chains, const Execution& execution) {
  // Both phases see the rounded weights, and the step goes to the exact ones.
  rbm.layers.grid = GridFor(rbm.layers);
  const TemperedRbm path(rbm.layers, base_);
  batch_rows_ = batch.rows();
  const size_t samples = settings.chains->Samples(batch_rows_);
  if (visible_.rows() != batch_rows_ + samples) {
    visible_ = rbm.layers.visible.MakeStates(batch_rows_ + samples);
    hidden_ = Matrix(batch_rows_ + samples, rbm.layers.hidden.size());
  }
  if (HasHoles(batch)) {
    // The gradient of a row with holes is the mean of the gradients of its completions.
    Matrix filled(batch.floats());
    DrawHoles(path, rbm.state.input_means, filled.view(), settings.chains->filling_steps,
              RandomKey(settings.seed).With(step), execution);
    CopyRows(filled.view(), visible_.view());
  } else {
    CopyRows(batch, visible_.view());
  }
  chains.Advance(*settings.chains, settings.seed, path, last_batch(), step,
                 visible_.view().Slice(batch_rows_, samples),
                 hidden_.view().Slice(batch_rows_, samples), execution);
  if (hidden_means.empty()) {
    Infer(rbm.layers, Side::kHidden, last_batch(), {.means = hidden_.view()}, execution);
  } else {
    CopyRows(hidden_means, hidden_.view());
  }
  rbm.layers.grid = 0;
  ComputeGradient(visible_.view(), batch_rows_, hidden_, rbm.gradient, execution);
}

}  // namespace rbm
