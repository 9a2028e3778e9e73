#include "core/layers/layer.h"

#include <cmath>
#include <memory>
#include <numeric>

#include "core/base/eigen.h"
#include "core/kernels/choice.h"
#include "core/kernels/packing.h"
#include "core/kernels/product.h"

namespace rbm {
namespace {

bool AreBounded(std::span<const float> values) {
  constexpr float kLargest = 1e15F;
  return !FindOutside(values, -kLargest, kLargest);
}

template <typename Float>
BasicMatrixView<Float> PartOf(BasicMatrixView<Float> view, const Group& group) {
  return view.empty() ? view : view.Columns(group.first, group.size);
}

// A null `base` is zero.
Matrix Tempered(ConstMatrixView own, const std::vector<float>* base, std::span<const float> betas) {
  Matrix tempered(own.rows, own.cols);
  for (size_t r = 0; r < own.rows; ++r) {
    AsArray(tempered.row(r)) = betas[r] * AsArray(own.row(r));
    if (base != nullptr) AsArray(tempered.row(r)) += (1 - betas[r]) * AsArray(*base);
  }
  return tempered;
}

Matrix DrawUniforms(const Group& group, size_t rows, const Outputs& outputs) {
  Matrix uniforms(rows, group.size);
  for (size_t r = 0; r < rows; ++r) {
    const RandomKey key = outputs.key.With(outputs.first_row + r);
    for (size_t u = 0; u < group.size; ++u) {
      const auto whole = static_cast<int>(key.With(group.first + u).bits() >> 41);
      uniforms(r, u) = (static_cast<float>(whole) + 0.5F) * 0x1p-23F;
    }
  }
  return uniforms;
}

// The fields are tempered already, and the outputs begin at their first row.
void ActivateDiscrete(std::span<const Group> groups, ConstMatrixView fields,
                      const Outputs& outputs) {
  size_t binary_units = 0;
  for (const Group& group : groups)
    binary_units += group.discrete() && !group.one_hot() ? group.size : 0;
  // A few binary units are cheapest as choices of one. Many get their own kernel, which runs over
  // all units, and the others are then written again.
  const bool many_binary = 3 * binary_units > fields.cols;
  std::vector<Choice> choices;
  for (const Group& group : groups) {
    if (!group.discrete() || (many_binary && !group.one_hot())) continue;
    const auto size = static_cast<uint32_t>(group.one_hot() ? group.size : 1);
    for (uint32_t u = group.first; u < group.first + group.size; u += size)
      choices.push_back({u, size, group.math->may_be_off});
  }
  const bool unpacks = !outputs.states.empty() && !outputs.states.packed();
  if (!many_binary && choices.empty()) return;
  BitMatrix bits(unpacks ? fields.rows : 0, fields.cols);
  const Activation activation{.probabilities = outputs.means,
                              .states = unpacks ? bits.view() : outputs.states.bits(),
                              .key = outputs.key,
                              .first_row = outputs.first_row};
  if (many_binary) Activate(fields, activation);
  if (!choices.empty()) ActivateChoices(fields, choices, activation);
  if (unpacks) UnpackBits(bits.view(), 1, outputs.states.floats());
}

// The part of Layer::LogWeight() that is one group's. `field` is the whole layer's, as is `known`.
double LogWeightOf(const Layer& layer, const Group& group, std::span<const float> field,
                   std::span<const float> known) {
  const size_t end = group.first + group.size;
  if (group.one_hot() && group.HasHole(known)) {
    const auto part = [&](std::span<const float> all) {
      return AsArray(all.subspan(group.first, group.size));
    };
    std::vector<float> allowed(group.size);
    AsArray(allowed) = part(known).isNaN().select(part(field), kBarredField);
    return group.math->LogNormalizer(allowed, {}, 1);
  }
  double sum = 0;
  for (size_t u = group.first; u < end;) {
    const size_t first = u;
    while (u < end && std::isnan(known[u])) ++u;
    if (u != first) sum += layer.LogNormalizer({group.type, first, u - first, group.math}, field);
    for (; u < end && !std::isnan(known[u]); ++u)
      sum += known[u] * (field[u] - (group.discrete() ? 0 : layer.precision[u] * known[u] / 2.0));
  }
  return sum;
}

// Chances that sum to 1 or less are those of one variable. Others are left to be drawn one by one.
void DrawChoice(const Group& group, std::span<const float> row, double uniform,
                std::span<float> state) {
  const std::span<const float> chances = row.subspan(group.first, group.size);
  const double sum = std::accumulate(chances.begin(), chances.end(), 0.0);
  if (!(sum <= 1 + kRoundingOfChances)) return;
  if (sum >= 1 - kRoundingOfChances) uniform *= sum;
  for (size_t u = group.first; const float chance : chances) {
    state[u++] = uniform >= 0 && uniform < chance ? 1 : 0;
    uniform -= chance;
  }
}

}  // namespace

std::vector<Group> Layer::AllGroups() const {
  return binary() ? std::vector<Group>{{UnitType::kBinary, 0, size()}} : groups;
}

std::vector<Group> Layer::Variables() const {
  std::vector<Group> variables;
  for (const Group& group : AllGroups()) {
    const size_t units = group.one_hot() ? group.size : 1;
    for (size_t u = 0; u < group.size; u += units)
      variables.push_back({group.type, group.first + u, units, group.math});
  }
  return variables;
}

void Layer::Append(UnitType type, size_t units) {
  const Group added{type, size(), units};
  if (binary() && type != UnitType::kBinary && size() != 0) groups = AllGroups();
  if (!groups.empty() && groups.back().type == type && !added.one_hot()) {
    groups.back().size += units;
  } else if (!binary() || type != UnitType::kBinary) {
    groups.push_back(added);
  }
  if (!added.discrete() || !discrete()) {
    precision.resize(size());
    precision.resize(size() + units, added.discrete() ? 0 : 1);
  }
  bias.resize(size() + units);
}

void Layer::Extend(const Layer& other) {
  const size_t first = size();
  for (const Group& group : other.AllGroups()) Append(group.type, group.size);
  std::ranges::copy(other.bias, bias.begin() + first);
  if (!other.discrete()) std::ranges::copy(other.precision, precision.begin() + first);
}

double Layer::Energy(RowsView values, size_t row) const {
  const RowsView own = values.Slice(row, 1);
  if (discrete()) return -Dot(own, bias);
  if (own.packed()) return Dot(own, precision) / 2 - Dot(own, bias);
  const auto squares = AsArray(own.floats().row(0)).cast<double>().square();
  return (squares * AsArray(precision).cast<double>()).sum() / 2 - Dot(own, bias);
}

double Layer::LogNormalizer(std::span<const float> field, float beta) const {
  if (binary()) return SoftplusSum(field, beta);
  double sum = 0;
  for (const Group& group : groups) sum += LogNormalizer(group, field, beta);
  return sum;
}

double Layer::LogNormalizer(const Group& group, std::span<const float> field, float beta) const {
  const std::span<const float> all = precision;
  return group.math->LogNormalizer(field.subspan(group.first, group.size),
                                   discrete() ? all : all.subspan(group.first, group.size), beta);
}

double Layer::LogWeight(std::span<const float> field, RowsView values, size_t row) const {
  const RowsView own = values.Slice(row, 1);
  if (own.packed()) return Dot(own, field) - (discrete() ? 0 : Dot(own, precision) / 2);
  double sum = 0;
  for (const Group& group : AllGroups())
    sum += LogWeightOf(*this, group, field, own.floats().row(0));
  return sum;
}

BitMatrix Layer::Barred(ConstMatrixView known) const {
  BitMatrix barred;
  for (size_t r = 0; r < known.rows; ++r) {
    for (const Group& group : groups) {
      if (!group.one_hot() || !group.HasHole(known.row(r))) continue;
      for (size_t u = group.first; u < group.first + group.size; ++u) {
        if (std::isnan(known.row(r)[u])) continue;
        if (barred.rows() == 0) barred = BitMatrix(known.rows, known.cols);
        barred.view().Set(r, u);
      }
    }
  }
  return barred;
}

Activation Layer::AsActivation(const Outputs& outputs) {
  return {outputs.fields,
          outputs.means,
          outputs.states.bits(),
          outputs.key,
          outputs.first_row,
          outputs.betas,
          outputs.base != nullptr ? outputs.base->bias : std::span<const float>()};
}

void Layer::Activate(ConstMatrixView fields, const Outputs& outputs, size_t row) const {
  if (Fuses(outputs)) return rbm::Activate(fields, AsActivation(outputs), row);
  const size_t rows = fields.rows;
  if (!outputs.fields.empty()) CopyRows(fields, outputs.fields.Slice(row, rows));

  ConstMatrixView precisions{discrete() ? nullptr : precision.data(), rows, size(), 0};
  Matrix tempered_fields;
  Matrix tempered_precisions;
  if (const Layer* base = outputs.base; !outputs.betas.empty()) {
    tempered_fields =
        Tempered(fields, base != nullptr ? &base->bias : nullptr, outputs.betas.subspan(row));
    fields = tempered_fields.view();
    if (base != nullptr && !discrete()) {
      tempered_precisions = Tempered(precisions, &base->precision, outputs.betas.subspan(row));
      precisions = tempered_precisions.view();
    }
  }

  if (!outputs.barred.empty()) {
    if (outputs.betas.empty()) tempered_fields = Matrix(fields);
    fields = tempered_fields.view();
    for (size_t r = 0; r < rows; ++r) {
      ForEachOne(outputs.barred.row(row + r),
                 [&](size_t u) { tempered_fields(r, u) = kBarredField; });
    }
  }

  Outputs own{.key = outputs.key, .first_row = outputs.first_row + row};
  if (!outputs.means.empty()) own.means = outputs.means.Slice(row, rows);
  if (!outputs.states.empty()) own.states = outputs.states.Slice(row, rows);
  if (own.means.empty() && own.states.empty()) return;
  const std::vector<Group> all = AllGroups();
  ActivateDiscrete(all, fields, own);
  for (const Group& group : all) {
    if (group.discrete()) continue;
    const auto& math = static_cast<const RealUnitMath&>(*group.math);
    const UnitInput input{PartOf(fields, group), PartOf(precisions, group)};
    if (!own.means.empty()) math.Mean(input, PartOf(own.means, group));
    if (!own.states.empty())
      math.Draw(input, DrawUniforms(group, rows, own).view(), PartOf(own.states.floats(), group));
  }
}

void Layer::DrawProbabilities(RowsView row, RandomKey key, StatesView state) const {
  if (row.packed()) return CopyRows(row, state);
  const std::span<const float> values = row.floats().row(0);
  if (state.packed() && binary()) return DrawBits(values, key, state.bits().row(0));
  BitMatrix bits(1, size());
  DrawBits(values, key, bits.view().row(0));
  Matrix drawn(row.floats());
  for (const Group& group : AllGroups()) {
    bool has_probabilities = false;
    for (size_t u = group.first; u < group.first + group.size && group.discrete(); ++u) {
      if (!(values[u] > 0 && values[u] < 1)) continue;
      has_probabilities = true;
      drawn(0, u) = bits.view().Get(0, u) ? 1 : 0;
    }
    if (has_probabilities && group.one_hot())
      DrawChoice(group, values, key.With(group.first).Uniform(), drawn.row(0));
  }
  CopyRows(drawn.view(), state);
}

size_t Layer::DrawCost() const {
  size_t cost = binary() ? size() * MathOf(UnitType::kBinary).cost : 0;
  // Each group also pays for its own loop.
  for (const Group& group : groups)
    cost += group.size * group.math->cost + (group.discrete() ? 200 : 600);
  return cost;
}

Layer UniformLayer(UnitType type, size_t size) {
  Layer layer;
  layer.Append(type, size);
  return layer;
}

double Dot(RowsView row, std::span<const float> field) {
  if (row.packed()) return SumWhereSet(row.bits().row(0), field);
  return (AsArray(row.floats().row(0)).cast<double>() * AsArray(field).cast<double>()).sum();
}

void Project(RowsView input, const Matrix& weights, const Layer& layer, const Outputs& outputs,
             const Execution& execution, float grid) {
  if (input.cols() != weights.rows()) {
    Reject("the rows have {} columns, but the layer has {} units", input.cols(), weights.rows());
  }
  if (layer.Fuses(outputs)) {
    return MultiplyAndActivate(input, weights, layer.bias, Layer::AsActivation(outputs), execution,
                               grid);
  }
  // A block's fields stay in the cache between the product and the draws.
  constexpr size_t kBlockRows = 256;
  const size_t blocks = CeilDiv(input.rows(), kBlockRows);
  execution.ParallelFor(blocks, input.rows() * layer.DrawCost(), [&](size_t block) {
    const size_t top = input.rows() * block / blocks;
    const size_t rows = input.rows() * (block + 1) / blocks - top;
    const size_t stride = Matrix::StrideFor(layer.size());
    // Every field is written before it is read.
    const std::unique_ptr<float[]> storage(new float[rows * stride]);
    const MatrixView fields{storage.get(), rows, layer.size(), stride};
    MultiplyAndActivate(input.Slice(top, rows), weights, layer.bias, {.fields = fields}, execution,
                        grid);
    constexpr size_t kTaskRows = 64;
    execution.ParallelFor(CeilDiv(rows, kTaskRows), rows * layer.DrawCost() / 4, [&](size_t task) {
      const size_t first = task * kTaskRows;
      layer.Activate(fields.Slice(first, std::min(kTaskRows, rows - first)), outputs, top + first);
    });
  });
}

bool IsBounded(const Matrix& weights) {
  for (size_t r = 0; r < weights.rows(); ++r) {
    if (!AreBounded(weights.row(r))) return false;
  }
  return true;
}

bool IsBounded(const Layer& layer) { return AreBounded(layer.bias) && AreBounded(layer.precision); }

Layer LayerWithMeans(const Layer& types, std::span<const float> means) {
  Layer layer = types;
  for (const Group& group : types.AllGroups()) {
    group.math->BiasesFor(means.subspan(group.first, group.size),
                          std::span(layer.bias).subspan(group.first, group.size));
    if (!group.discrete()) std::fill_n(&layer.precision[group.first], group.size, 1);
  }
  return layer;
}

std::vector<float> NeutralMeans(const Layer& types) {
  const std::vector<float> zeros(types.size());
  std::vector<float> means(types.size());
  types.Activate({zeros.data(), 1, zeros.size(), 0}, {.means = {means.data(), 1, means.size(), 0}});
  return means;
}

}  // namespace rbm
