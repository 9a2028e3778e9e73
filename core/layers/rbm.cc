#include "core/layers/rbm.h"

#include <utility>

#include "core/kernels/product.h"
#include "core/kernels/weight_grid.h"
#include "core/kernels/weight_update.h"

namespace rbm {

Rbm::Rbm(Matrix matrix, Layer visible_layer, Layer hidden_layer)
    : visible(std::move(visible_layer)),
      hidden(std::move(hidden_layer)),
      weights(std::move(matrix)) {
  CheckShape(weights.rows(), weights.cols());
  if (visible.size() != weights.rows() || hidden.size() != weights.cols()) {
    Reject("weights of shape [{}, {}] do not fit {} visible and {} hidden biases", weights.rows(),
           weights.cols(), visible.size(), hidden.size());
  }
  CheckPairing(visible, hidden);
  transposed = Transposed(weights);
}

Rbm WithExactGrid(Rbm rbm) {
  rbm.grid = ExactGrid(rbm.weights);
  return rbm;
}

// Real values may be large, and would multiply the rounding.
float GridFor(const Rbm& rbm) {
  return rbm.visible.discrete() && rbm.hidden.discrete() ? FinestGrid(rbm.weights) : 0;
}

Rbm Rounded(Rbm rbm) {
  rbm.grid = GridFor(rbm);
  if (rbm.grid == 0) return rbm;
  RoundToGrid(rbm.grid, rbm.weights);
  RoundToGrid(rbm.grid, rbm.transposed);
  return rbm;
}

void CheckShape(size_t visible, size_t hidden) {
  if (visible == 0 || hidden == 0 || visible > kMaxUnits || hidden > kMaxUnits) {
    Reject("a layer has 1 to {} units, not {} visible and {} hidden", kMaxUnits, visible, hidden);
  }
  if (visible * hidden > kMaxWeights) {
    Reject("{} visible by {} hidden units is past the limit of {} weights; use fewer hidden units",
           visible, hidden, kMaxWeights);
  }
}

void CheckPairing(const Layer& visible, const Layer& hidden) {
  if (visible.discrete() || hidden.discrete()) return;
  Reject(
      "Gaussian columns need binary hidden units: with real values on both sides, the energy "
      "has no lower bound once the weights are large, and there is no proper distribution");
}

void Infer(const Rbm& rbm, Side target, RowsView given, const Outputs& outputs,
           const Execution& execution) {
  Project(given, target == Side::kHidden ? rbm.weights : rbm.transposed, rbm.layer(target), outputs,
          execution, rbm.grid);
}

void InferFromSparse(const Rbm& rbm, const SparseView& given, std::span<const float> background,
                     const Outputs& outputs, const Execution& execution) {
  Matrix offset(ConstMatrixView{rbm.hidden.bias.data(), 1, rbm.hidden.size(), 0});
  if (!background.empty()) {
    Infer(rbm, Side::kHidden,
          ConstMatrixView{background.data(), 1, background.size(), background.size()},
          {.fields = offset.view()}, execution);
  }
  if (rbm.hidden.Fuses(outputs))
    return MultiplyAndActivate(given, rbm.weights, offset.row(0), Layer::AsActivation(outputs),
                               execution);
  Matrix fields(given.rows(), rbm.hidden.size());
  MultiplyAndActivate(given, rbm.weights, offset.row(0), {.fields = fields.view()}, execution);
  rbm.hidden.Activate(fields.view(), outputs);
}

std::vector<double> FreeEnergy(const Rbm& rbm, Side side, RowsView rows,
                               const Execution& execution) {
  constexpr size_t kBlockRows = 128;
  const size_t other_units = rbm.layer(Opposite(side)).size();
  std::vector<double> energies(rows.rows());
  const size_t cost = rows.rows() * (rows.cols() + 64) * other_units;
  execution.ParallelFor(CeilDiv(rows.rows(), kBlockRows), cost, [&](size_t block) {
    execution.ThrowIfCancelled();
    const size_t first = block * kBlockRows;
    Matrix fields(std::min(kBlockRows, rows.rows() - first), other_units);
    Infer(rbm, Opposite(side), rows.Slice(first, fields.rows()), {.fields = fields.view()},
          execution);
    for (size_t r = 0; r < fields.rows(); ++r) {
      energies[first + r] = rbm.layer(side).Energy(rows, first + r) -
                            rbm.layer(Opposite(side)).LogNormalizer(fields.row(r));
    }
  });
  return energies;
}

std::vector<double> Energy(const Rbm& rbm, RowsView visible, RowsView hidden) {
  if (visible.rows() != hidden.rows() || hidden.cols() != rbm.hidden.size()) {
    Reject("each visible row needs one hidden row of {} columns", rbm.hidden.size());
  }
  Matrix fields(visible.rows(), rbm.hidden.size());
  Infer(rbm, Side::kHidden, visible, {.fields = fields.view()});
  std::vector<double> energies(visible.rows());
  for (size_t r = 0; r < visible.rows(); ++r) {
    energies[r] = rbm.visible.Energy(visible, r);
    for (size_t j = 0; j < fields.cols(); ++j) energies[r] -= fields(r, j) * hidden.At(r, j);
  }
  return energies;
}

}  // namespace rbm
