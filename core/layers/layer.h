#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "core/base/execution.h"
#include "core/base/image_shape.h"
#include "core/base/random.h"
#include "core/base/rows.h"
#include "core/kernels/activation.h"
#include "core/layers/units/unit_math.h"

namespace rbm {

// Neighbouring units of one type. A one-hot group is a single variable.
struct Group {
  UnitType type = UnitType::kBinary;
  size_t first = 0;
  size_t size = 0;
  const UnitMath* math = &MathOf(type);

  bool discrete() const { return math->discrete; }
  bool one_hot() const { return math->one_hot; }

  // These two are for a group that is one discrete variable.
  size_t levels() const { return size + (math->may_be_off ? 1 : 0); }
  // The unit that is on at this level, or SIZE_MAX if none is.
  size_t UnitAt(size_t level) const {
    if (!math->may_be_off) return first + level;
    return level == 0 ? SIZE_MAX : first + level - 1;
  }
  // Whether one of its units is missing in a row of the whole layer. In a one-hot group the others
  // may be known to be off.
  bool HasHole(std::span<const float> row) const {
    return std::ranges::any_of(row.subspan(first, size), [](float x) { return std::isnan(x); });
  }

  bool operator==(const Group&) const = default;
};

struct Layer;

// What to make of a layer's fields. Outputs that are left empty are not computed.
struct Outputs {
  MatrixView fields{};
  MatrixView means{};
  StatesView states{};

  // Row r draws its states from `key.With(first_row + r)`.
  RandomKey key{};
  size_t first_row = 0;

  // With one inverse temperature a row, means and states follow base + beta * (own - base), for
  // both fields and precisions. A null `base` has zero fields and the layer's own precisions.
  // `fields` stays untempered.
  std::span<const float> betas{};
  const Layer* base = nullptr;
  // As from Layer::Barred(), or empty.
  ConstBitsView barred{};
};

// Units whose own energy is -bias . x + precision . x^2 / 2. A layer knows nothing of the other
// but the field that it receives: its bias plus the weighted sum of the other's values.
struct Layer {
  std::vector<float> bias;
  // In order, covering all units. Empty if all are binary.
  std::vector<Group> groups{};
  // Empty if all units are discrete. Otherwise one for each, and 0 for those that are.
  std::vector<float> precision{};
  // Where the units lie, if they are those of a picture or a sequence. Each category is a channel.
  ImageShape shape{};

  size_t size() const { return bias.size(); }
  bool binary() const { return groups.empty(); }
  bool discrete() const { return precision.empty(); }
  // Of the first units, and so of a whole hidden layer.
  UnitType type() const { return binary() ? UnitType::kBinary : groups[0].type; }
  // Never empty.
  std::vector<Group> AllGroups() const;
  // One group for each variable.
  std::vector<Group> Variables() const;

  // Adds units with no bias and a precision of 1: so many variables, or one one-hot variable.
  void Append(UnitType type, size_t units);
  // Adds another layer's units, with their parameters.
  void Extend(const Layer& other);

  // Packed if the layer is discrete.
  States MakeStates(size_t rows) const { return {rows, size(), discrete()}; }

  double Energy(RowsView values, size_t row) const;

  // The logarithm of the sum or integral, over all states, of exp(beta * field . x - precision .
  // x^2 / 2).
  double LogNormalizer(std::span<const float> field, float beta = 1) const;
  // The same over one group's units. `field` is the whole layer's.
  double LogNormalizer(const Group& group, std::span<const float> field, float beta = 1) const;

  // The same over the states that have a row's known values.
  double LogWeight(std::span<const float> field, RowsView values, size_t row) const;
  // log p(a row's known values) for independent variables with this field.
  double LogProbability(std::span<const float> field, RowsView values, size_t row) const {
    return LogWeight(field, values, row) - LogNormalizer(field);
  }
  // The units that are known to be off, in one-hot variables that have holes. It has no rows if
  // there are none.
  BitMatrix Barred(ConstMatrixView known) const;

  // Fills the outputs from `row` on.
  void Activate(ConstMatrixView fields, const Outputs& outputs, size_t row = 0) const;
  // Whether the kernels can fill the outputs by themselves, and what to ask of them.
  bool Fuses(const Outputs& outputs) const {
    return binary() && (outputs.states.empty() || outputs.states.packed());
  }
  static Activation AsActivation(const Outputs& outputs);

  // Copies a row of values, drawing the discrete units that have probabilities.
  void DrawProbabilities(RowsView row, RandomKey key, StatesView state) const;

  // Of drawing one row, in the units of StepCost().
  size_t DrawCost() const;

  bool operator==(const Layer&) const = default;
};

Layer UniformLayer(UnitType type, size_t size);

// Of a single row.
double Dot(RowsView row, std::span<const float> field);

// Gives `layer` the fields bias + input * weights, and fills the outputs from them. `grid` is as
// for MultiplyAndActivate().
void Project(RowsView input, const Matrix& weights, const Layer& layer, const Outputs& outputs,
             const Execution& execution = {}, float grid = 0);

// Whether every parameter is finite, and small enough that no sum of them overflows.
bool IsBounded(const Matrix& weights);
bool IsBounded(const Layer& layer);

// Independent units of the same types as `types`, with these means. Those of binary and categorical
// units must be positive, and Gaussian ones get a variance of 1.
Layer LayerWithMeans(const Layer& types, std::span<const float> means);

// The means of a layer without biases.
std::vector<float> NeutralMeans(const Layer& types);

}  // namespace rbm
