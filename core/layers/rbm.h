#pragma once

#include <span>
#include <vector>

#include "core/base/execution.h"
#include "core/base/rows.h"
#include "core/layers/layer.h"

namespace rbm {

inline constexpr size_t kMaxUnits = kMaxColumns;
inline constexpr size_t kMaxWeights = size_t{1} << 27;

enum class Side { kVisible, kHidden };
constexpr Side Opposite(Side side) {
  return side == Side::kVisible ? Side::kHidden : Side::kVisible;
}

// Two layers and the weights between them. E(v,h) is the layers' own energies less v.W.h. It is a
// plain value: any number of threads may read one at once.
struct Rbm {
  Rbm() = default;
  // `matrix` is [visible, hidden].
  Rbm(Matrix matrix, Layer visible_layer, Layer hidden_layer);

  const Layer& layer(Side side) const { return side == Side::kVisible ? visible : hidden; }
  bool operator==(const Rbm& other) const {
    return visible == other.visible && hidden == other.hidden && weights == other.weights &&
           transposed == other.transposed;
  }

  Layer visible;
  Layer hidden;
  Matrix weights;
  // Whoever changes `weights` keeps this its transpose: each direction reads whole rows.
  Matrix transposed;
  // Unless it is 0, products with bits may take the weights as multiples of this, and are then
  // about twice as fast; see core/kernels/weight_grid.h. Whoever changes `weights` sets it again.
  float grid = 0;
};

// A rectangle of a weight matrix.
struct WeightBlock {
  size_t top = 0;
  size_t rows = 0;
  size_t left = 0;
  size_t cols = 0;
};

// The same RBM, with a grid if its weights lie on one. Its results stay exact.
Rbm WithExactGrid(Rbm rbm);
// The grid that its weights could be rounded to at next to no cost, or 0.
float GridFor(const Rbm& rbm);
// With its weights rounded to that grid.
Rbm Rounded(Rbm rbm);

// Throws unless a model of this shape is within the limits.
void CheckShape(size_t visible, size_t hidden);

// Throws unless an RBM of these layers has a proper distribution whatever its weights are.
void CheckPairing(const Layer& visible, const Layer& hidden);

// The conditional distribution of the `target` layer, given rows of the other one.
void Infer(const Rbm& rbm, Side target, RowsView given, const Outputs& outputs,
           const Execution& execution = {});

// The same for the hidden layer, given rows that are `background` plus their listed entries. An
// empty background is zero.
void InferFromSparse(const Rbm& rbm, const SparseView& given, std::span<const float> background,
                     const Outputs& outputs, const Execution& execution = {});

// For each row of the layer on `side`, -log of the sum of exp(-E) over the other layer.
std::vector<double> FreeEnergy(const Rbm& rbm, Side side, RowsView rows,
                               const Execution& execution = {});

// E(v,h) for each pair of rows.
std::vector<double> Energy(const Rbm& rbm, RowsView visible, RowsView hidden);

}  // namespace rbm
