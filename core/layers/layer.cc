#include "core/layers/layer.h"

#include <cmath>

#include "core/base/eigen.h"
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

// One for each variable, at its first unit.
Matrix DrawUniforms(std::span<const Group> groups, size_t rows, size_t units, RandomKey key,
                    size_t first_row) {
  Matrix uniforms(rows, units);
  for (size_t r = 0; r < rows; ++r) {
    const RandomKey row_key = key.With(first_row + r);
    for (const Group& group : groups) {
      const size_t end = group.first + (group.one_hot() ? 1 : group.size);
      for (size_t u = group.first; u < end; ++u) {
        uniforms(r, u) =
            (static_cast<float>(static_cast<int>(row_key.With(u).bits() >> 41)) + 0.5F) * 0x1p-23F;
      }
    }
  }
  return uniforms;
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
  if (values.packed()) {
    const std::span<const uint64_t> bits = values.bits().row(row);
    return (discrete() ? 0 : SumWhereSet(bits, precision) / 2) - SumWhereSet(bits, bias);
  }
  const auto x = AsArray(values.floats().row(row)).cast<double>();
  const double squares = discrete() ? 0 : (x.square() * AsArray(precision).cast<double>()).sum();
  return squares / 2 - (x * AsArray(bias).cast<double>()).sum();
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

double Layer::LogProbability(std::span<const float> field, RowsView values, size_t row) const {
  const RowsView own = values.Slice(row, 1);
  if (own.packed() && discrete())
    return SumWhereSet(own.bits().row(0), field) - LogNormalizer(field);
  double sum = 0;
  for (const Group& group : HasHoles(own) ? Variables() : AllGroups()) {
    if (std::isnan(own.At(0, group.first))) continue;
    for (size_t u = group.first; u < group.first + group.size; ++u) {
      const double value = own.At(0, u);
      sum += value * (field[u] - (group.discrete() ? 0 : precision[u] * value / 2));
    }
    sum -= LogNormalizer(group, field);
  }
  return sum;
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

  const std::vector<Group> all = AllGroups();
  const auto input = [&](const Group& group) {
    return UnitInput{PartOf(fields, group), PartOf(precisions, group)};
  };
  if (!outputs.means.empty()) {
    for (const Group& group : all)
      group.math->Mean(input(group), PartOf(outputs.means.Slice(row, rows), group));
  }
  if (outputs.states.empty()) return;
  const Matrix uniforms = DrawUniforms(all, rows, size(), outputs.key, outputs.first_row + row);
  const StatesView states = outputs.states.Slice(row, rows);
  Matrix unpacked(states.packed() ? rows : 0, size());
  for (const Group& group : all) {
    group.math->Draw(input(group), PartOf(uniforms.view(), group),
                     PartOf(states.packed() ? unpacked.view() : states.floats(), group));
  }
  if (states.packed()) PackBits(unpacked.view(), 1, states.bits());
}

void Layer::DrawProbabilities(RowsView row, RandomKey key, StatesView state) const {
  if (row.packed()) return CopyRows(row, state);
  if (state.packed()) return DrawBits(row.floats().row(0), key, state.bits().row(0));
  BitMatrix bits(1, size());
  DrawBits(row.floats().row(0), key, bits.view().row(0));
  CopyRows(row, state);
  for (const Group& group : AllGroups()) {
    for (size_t u = group.first; u < group.first + group.size && group.type == UnitType::kBinary;
         ++u) {
      if (float& value = state.floats().row(0)[u]; !std::isnan(value))
        value = bits.view().Get(0, u) ? 1 : 0;
    }
  }
}

size_t Layer::DrawCost() const {
  size_t cost = binary() ? size() * MathOf(UnitType::kBinary).cost : 0;
  // Each group also pays for its own loop.
  for (const Group& group : groups) cost += group.size * group.math->cost + 600;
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
             const Execution& execution) {
  if (input.cols() != weights.rows()) {
    Reject("the rows have {} columns, but the layer has {} units", input.cols(), weights.rows());
  }
  if (layer.Fuses(outputs)) {
    return MultiplyAndActivate(input, weights, layer.bias, Layer::AsActivation(outputs), execution);
  }
  Matrix fields(input.rows(), layer.size());
  MultiplyAndActivate(input, weights, layer.bias, {.fields = fields.view()}, execution);
  constexpr size_t kTaskRows = 32;
  execution.ParallelFor(
      CeilDiv(fields.rows(), kTaskRows), fields.rows() * layer.DrawCost() / 4, [&](size_t task) {
        const size_t first = task * kTaskRows;
        layer.Activate(fields.view().Slice(first, std::min(kTaskRows, fields.rows() - first)),
                       outputs, first);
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
    for (size_t u = group.first; u < group.first + group.size; ++u) {
      layer.bias[u] = group.math->BiasFor(means[u]);
      if (!group.discrete()) layer.precision[u] = 1;
    }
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
