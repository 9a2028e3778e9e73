#include "core/kinds/machine.h"

#include "core/base/eigen.h"
#include "core/kinds/kind.h"

namespace rbm {

Conditionals Density::Examine(RowsView rows, std::optional<RandomKey> key, size_t first_row,
                              std::span<const float> /*handicaps*/, std::span<double> free_energies,
                              const Execution& execution) const {
  std::ranges::copy(FreeEnergies(rows, key, first_row, execution), free_energies.begin());
  return {};
}

size_t Machine::CheckedLayer(size_t layer) const {
  const size_t depth = hidden_layers().size();
  if (depth == 0) {
    FailWith({"HIDDEN_LAYERS"}, ErrorKind::kFailedPrecondition,
             "this {} has no hidden units, and so no features; train it with some", kind().name);
  }
  if (layer > depth) Reject("the model's hidden layers are 1 to {}, not {}", depth, layer);
  return layer == 0 ? depth : layer;
}

std::vector<size_t> Machine::LayerSizes() const {
  std::vector<size_t> sizes;
  for (const Layer* layer : hidden_layers()) sizes.push_back(layer->size());
  if (sizes.empty()) sizes = {0};
  return sizes;
}

UnitType Machine::hidden_type() const {
  return hidden_layers().empty() ? UnitType::kBinary : hidden(1).type();
}

const Density& Machine::RequireDensity(std::string_view result) const {
  if (density() != nullptr) return *density();
  Fail(ErrorKind::kFailedPrecondition,
       "a model of the kind {} is no distribution over rows, so it has no {}; train another kind",
       kind().name, result);
}

std::unique_ptr<ChainSampler> Machine::MakeRowSampler(const SampleOptions& options,
                                                      const Execution& execution) const {
  std::unique_ptr<ChainSampler> sampler = RequireDensity("samples").MakeSampler(options, execution);
  // At another temperature, the rows say nothing of the modes' weights.
  if (options.temperature != 1 || options.has_start) return sampler;
  const Mixture& clusters = clusters_.empty() ? GuessedClusters(execution) : clusters_;
  if (!clusters.empty()) sampler->StartIn(visible(), clusters);
  return sampler;
}

// No caller waits for another's search, since it could not be cancelled meanwhile.
const Mixture& Machine::GuessedClusters(const Execution& execution) const {
  std::unique_lock lock(guess_->mutex);
  if (guess_->clusters) return *guess_->clusters;
  lock.unlock();
  Mixture found = GuessClusters(execution);
  lock.lock();
  if (!guess_->clusters) guess_->clusters = std::move(found);
  return *guess_->clusters;
}

void Machine::DrawHoles(MatrixView rows, std::span<const float> /*means*/, RandomKey key,
                        const Execution& execution) const {
  Complete(Matrix(rows).view(), {.draws = rows, .key = key}, execution);
}

size_t Machine::Width() const {
  size_t units = visible().size();
  for (const Layer* layer : hidden_layers()) units += layer->size();
  return units;
}

void Machine::ReconstructThrough(size_t layer, RowsView rows, MatrixView means,
                                 const Execution& execution) const {
  Matrix features(rows.rows(), hidden(layer).size());
  Features(layer, rows, {.means = features.view()}, execution);
  Decode(layer, features.view(), means, execution);
}

Matrix TopFeatures(const Machine& machine, RowsView rows, const Execution& execution) {
  Matrix features(rows.rows(), machine.hidden().size());
  machine.Features(machine.CheckedLayer(0), rows, {.means = features.view()}, execution);
  return features;
}

RowsView WithExpectations(const Machine& machine, RowsView rows, Matrix& filled,
                          const Execution& execution) {
  if (!HasHoles(rows)) return rows;
  filled = Matrix(rows.rows(), rows.cols());
  machine.Complete(rows, {.expectations = filled.view()}, execution);
  return filled.view();
}

Matrix AmongHoles(RowsView rows, size_t first, size_t width) {
  Matrix wide(rows.rows(), width);
  AsEigen(wide.view()).setConstant(NAN);
  if (rows.cols() != 0) CopyRows(rows, wide.view().Columns(first, rows.cols()));
  return wide;
}

void CompleteAmongHoles(
    RowsView rows, size_t width, const Marginals& outputs, const Execution& execution,
    const std::function<void(RowsView, const Marginals&, const Execution&)>& marginalize) {
  const MatrixView out = outputs.draws.empty() ? outputs.expectations : outputs.draws;
  CopyRows(rows, out);
  const Execution alone = execution.OnOneThread();
  execution.ParallelFor(rows.rows(), SIZE_MAX, [&](size_t r) {
    if (!HasHoles(rows.Slice(r, 1))) return;
    Matrix filled(1, width);
    Marginals wide{.key = outputs.key, .first_row = outputs.first_row + r};
    (outputs.draws.empty() ? wide.expectations : wide.draws) = filled.view();
    marginalize(AmongHoles(rows.Slice(r, 1), 0, width).view(), wide, alone);
    CopyRows(filled.view().Columns(0, out.cols), out.Slice(r, 1));
  });
}

}  // namespace rbm
