#include "core/model/scores.h"

#include <cmath>

#include "core/model/queries.h"

namespace rbm {
namespace {

// Rows as a density takes them: a broken block is a hole, and its slip adds to the row's costs.
struct MendedRows {
  MendedRows(const Columns& columns, RowsView given, std::span<const double> cell_costs)
      : costs(cell_costs.begin(), cell_costs.end()) {
    costs.resize(given.rows());
    const std::vector<Slip> slips = FindSlips(columns.blocks, given);
    const double unbroken = -std::log1p(-double{columns.slip_chance});
    for (double& cost : costs) cost += columns.blocks.size() * unbroken;
    for (const Slip& slip : slips)
      costs[slip.row] += slip.cost - std::log(columns.slip_chance) - unbroken;
    rows = WithoutSlips(columns.blocks, given, slips, scratch);
  }

  std::vector<double> costs;
  Matrix scratch;
  RowsView rows;
};

}  // namespace

std::vector<double> FreeEnergies(const Model& model, RowsView rows,
                                 std::span<const double> cell_costs, const Execution& execution) {
  const MendedRows mended(model.columns, rows, cell_costs);
  std::vector<double> energies = model.machine->RequireDensity("free energy or score")
                                     .FreeEnergies(mended.rows, std::nullopt, 0, execution);
  for (size_t r = 0; r < energies.size(); ++r) energies[r] += mended.costs[r];
  return energies;
}

std::vector<double> LogProbabilities(const Model& model, RowsView rows,
                                     std::span<const double> cell_costs,
                                     std::span<const double> free_energies,
                                     const LogPartition& partition, size_t first_row,
                                     const Execution& execution) {
  std::vector<double> scores(free_energies.begin(), free_energies.end());
  if (HasProbabilities(model.visible(), rows)) {
    const States drawn = Binarize(model.visible(), rows, RandomKey(partition.seed), first_row);
    scores = FreeEnergies(model, drawn.view(), cell_costs, execution);
  }
  for (double& score : scores) score = -score - partition.value;
  return scores;
}

void FitSums::Add(const Model& model, RowsView rows, std::span<const double> cell_costs,
                  uint64_t seed, size_t first_row, const Execution& execution) {
  const Layer& visible = model.visible();
  Matrix reconstruction(rows.rows(), rows.cols());
  model.machine->Reconstruct(rows, reconstruction.view(), execution);
  const SquaredErrors errors = ErrorsOf(model.columns, rows, reconstruction.view());
  squared_error += errors.sum;
  known_cells += errors.cells;
  const Density* density = model.machine->density();
  if (density == nullptr) return;

  const RandomKey key(seed);
  binarized |= HasProbabilities(visible, rows);
  const States drawn = Binarize(visible, rows, key, first_row);
  const MendedRows mended(model.columns, drawn.view(), cell_costs);
  std::vector<double> energies(rows.rows());
  const Matrix conditionals =
      density->Examine(mended.rows, key, first_row, {}, energies, execution).log_probabilities;
  for (size_t r = 0; r < rows.rows(); ++r) free_energy += energies[r] + mended.costs[r];
  if (conditionals.rows() == 0) return;

  double pseudo = pseudo_likelihood.value_or(0);
  const std::vector<Group> variables = visible.Variables();
  for (size_t r = 0; r < rows.rows(); ++r) {
    pseudo -= mended.costs[r];
    for (size_t v = 0; v < variables.size(); ++v) {
      if (mended.rows.packed() || !variables[v].HasHole(mended.rows.floats().row(r)))
        pseudo += conditionals(r, v);
    }
  }
  pseudo_likelihood = pseudo;
}

}  // namespace rbm
