#include "core/evaluate/fit.h"

#include <cmath>
#include <optional>

#include "core/base/eigen.h"
#include "core/base/log_sum.h"
#include "core/kernels/odds.h"

namespace rbm {
namespace {

// The values that one variable of one row could have, each as minus the free energy of the row with
// that value, less what the row has now.
class Alternatives {
 public:
  Alternatives(const Rbm& rbm, std::span<const float> field)
      : rbm_(rbm),
        field_(field),
        normalizer_(rbm.hidden.LogNormalizer(field)),
        shifted_(field.size()) {}

  // Returns the logarithm of the width that each one stands for.
  double List(const Group& variable, RowsView row, std::vector<double>& gains) {
    gains.clear();
    const size_t unit = variable.first;
    if (variable.type == UnitType::kGaussian) return ListGrid(unit, row.At(0, unit), gains);
    if (!variable.discrete()) Reject("{} units cannot be visible", variable.math->name);
    if (!variable.one_hot()) {
      gains = {0, Gain(field_, unit, 1 - 2 * row.At(0, unit))};
      return 0;
    }
    size_t current = SIZE_MAX;
    for (size_t u = unit; u < unit + variable.size; ++u) current = row.At(0, u) != 0 ? u : current;
    without_.assign(field_.begin(), field_.end());
    double own = 0;
    if (current != SIZE_MAX) {
      AsArray(without_) -= AsArray(rbm_.weights.row(current));
      own = rbm_.visible.bias[current];
    }
    for (size_t level = 0; level < variable.levels(); ++level) {
      const size_t other = variable.UnitAt(level);
      const bool off = other == SIZE_MAX;
      gains.push_back(other == current ? 0 : Gain(without_, off ? unit : other, off ? 0 : 1) - own);
    }
    return 0;
  }

 private:
  // From adding `change` to a unit, apart from its precision.
  double Gain(std::span<const float> field, size_t unit, float change) {
    const std::span<const float> weights = rbm_.weights.row(unit);
    const double own = double{change} * rbm_.visible.bias[unit] - normalizer_;
    if (rbm_.hidden.binary()) return own + ShiftedSoftplusSum(field, change, weights);
    AsArray(shifted_) = AsArray(field) + change * AsArray(weights);
    return own + rbm_.hidden.LogNormalizer(shifted_);
  }

  // The conditional is a mixture of Gaussians of one width, which a grid of that spacing integrates
  // to a part in a billion. Every mode is a fixed point of v -> E[v | h = p(h|v)], a rising map, so
  // iterating it from the two extremes brackets them all.
  double ListGrid(size_t unit, float value, std::vector<double>& gains) {
    constexpr double kWidthsBeyond = 8;
    constexpr double kMostPoints = 2000;
    const double precision = rbm_.visible.precision[unit];
    const double width = 1 / std::sqrt(precision);
    const auto weights = AsArray(rbm_.weights.row(unit));
    const auto narrow = [&](double pull) {
      for (int round = 0; round < 3; ++round) {
        const auto change =
            static_cast<float>((rbm_.visible.bias[unit] + pull) / precision - value);
        pull = (weights / (1 + (-AsArray(field_) - change * weights).min(60).exp())).sum();
      }
      return (rbm_.visible.bias[unit] + pull) / precision;
    };
    const double low = narrow(weights.min(0).sum()) - kWidthsBeyond * width;
    const double high = narrow(weights.max(0).sum()) + kWidthsBeyond * width;
    const double spacing = std::max(width, (high - low) / kMostPoints);
    const auto gain_at = [&](double at) {
      return Gain(field_, unit, static_cast<float>(at - value)) -
             precision * (at * at - double{value} * value) / 2;
    };
    // The mixture may be far wider than its parts, so the grid goes on while there is weight.
    double best = -INFINITY;
    for (const int way : {1, -1}) {
      for (int point = way == 1 ? 0 : 1; point < 2 * kMostPoints; ++point) {
        const double at = low + way * point * spacing;
        gains.push_back(gain_at(at));
        best = std::max(best, gains.back());
        if ((way == -1 || at > high) && gains.back() < best - 20) break;
      }
    }
    return std::log(spacing);
  }

  const Rbm& rbm_;
  std::span<const float> field_;
  double normalizer_;
  std::vector<float> shifted_;
  std::vector<float> without_;
};

// The same for flipping a binary unit in each of some rows, if the hidden units are binary too. The
// rows share the exponentials of the unit's weights, which makes this several times as fast.
class Flips {
 public:
  // Fewer rows would not repay the exponentials.
  static constexpr size_t kFewestRows = 8;

  Flips(const Rbm& rbm, ConstMatrixView fields)
      : rbm_(rbm), off_(fields.rows, fields.cols), on_(fields), boosts_(2, fields.cols) {
    AsEigen(on_.view()) *= -1;
    Activate(on_.view(), {.probabilities = off_.view()});
    Activate(fields, {.probabilities = on_.view()});
  }

  // Returns false if the unit's weights are too large for this.
  bool MoveTo(size_t unit) {
    const auto weights = AsArray(rbm_.weights.row(unit));
    // Chances are not exact below e^-60, and no boost may make that matter.
    constexpr float kLargestWeight = 30;
    if (weights.abs().sum() + std::abs(weights.sum()) > 2 * kLargestBoost ||
        weights.abs().maxCoeff() > kLargestWeight)
      return false;
    unit_ = unit;
    AsArray(boosts_.row(0)) = weights.exp();
    AsArray(boosts_.row(1)) = AsArray(boosts_.row(0)).inverse();
    return true;
  }

  double Gain(size_t row, bool is_on) const {
    return (is_on ? -1 : 1) * double{rbm_.visible.bias[unit_]} +
           LogOfBoostedChances(off_.row(row), on_.row(row), boosts_.row(is_on ? 1 : 0));
  }

 private:
  const Rbm& rbm_;
  Matrix off_;
  Matrix on_;
  // For turning the unit on, and off.
  Matrix boosts_;
  size_t unit_ = 0;
};

void Handicap(const Group& variable, RowsView row, std::span<const float> handicaps,
              std::span<double> gains) {
  double own = 0;
  for (size_t u = variable.first; u < variable.first + variable.size; ++u)
    own += row.At(0, u) * handicaps[u];
  for (size_t level = 0; level < gains.size(); ++level) {
    const size_t unit = variable.UnitAt(level);
    gains[level] += own - (unit == SIZE_MAX ? 0 : handicaps[unit]);
  }
}

}  // namespace

Conditionals ConditionalsOf(const Rbm& rbm, RowsView states, std::span<const float> handicaps,
                            const Execution& execution) {
  const std::vector<Group> variables = rbm.visible.Variables();
  Conditionals result{Matrix(states.rows(), variables.size()),
                      Matrix(states.rows(), variables.size())};
  Matrix fields(states.rows(), rbm.hidden.size());
  Infer(rbm, Side::kHidden, states, {.fields = fields.view()}, execution);
  constexpr size_t kTaskRows = 32;
  const size_t task_rows = states.rows() < 2 * Flips::kFewestRows ? 1 : kTaskRows;
  const size_t tasks = CeilDiv(states.rows(), task_rows);
  execution.ParallelFor(tasks, states.rows() * states.cols() * rbm.hidden.size(), [&](size_t task) {
    const size_t top = states.rows() * task / tasks;
    const size_t count = states.rows() * (task + 1) / tasks - top;
    std::vector<Alternatives> alternatives;
    alternatives.reserve(count);
    for (size_t r = 0; r < count; ++r) alternatives.emplace_back(rbm, fields.row(top + r));
    std::optional<Flips> flips;
    if (rbm.hidden.binary() && count >= Flips::kFewestRows)
      flips.emplace(rbm, fields.view().Slice(top, count));
    std::vector<double> gains;
    for (size_t v = 0; v < variables.size(); ++v) {
      execution.ThrowIfCancelled();
      const Group& variable = variables[v];
      const bool flipped =
          flips && variable.type == UnitType::kBinary && flips->MoveTo(variable.first);
      for (size_t r = 0; r < count; ++r) {
        const RowsView row = states.Slice(top + r, 1);
        if (flipped) gains = {0, flips->Gain(r, row.At(0, variable.first) != 0)};
        const double log_width = flipped ? 0 : alternatives[r].List(variable, row, gains);
        result.log_probabilities(top + r, v) = static_cast<float>(-LogSumExp(gains) - log_width);
        if (!handicaps.empty() && variable.one_hot()) Handicap(variable, row, handicaps, gains);
        result.shortfalls(top + r, v) = static_cast<float>(std::max(0.0, std::ranges::max(gains)));
      }
    }
  });
  return result;
}

double SquaredError(const Layer& layer, RowsView rows, ConstMatrixView reconstruction) {
  double sum = 0;
  for (const Group& group : layer.AllGroups()) {
    const double factor = group.one_hot() ? 0.5 : 1;
    for (size_t r = 0; r < rows.rows(); ++r) {
      for (size_t u = group.first; u < group.first + group.size; ++u) {
        const double difference = reconstruction.row(r)[u] - rows.At(r, u);
        if (!std::isnan(difference)) sum += factor * difference * difference;
      }
    }
  }
  return sum;
}

}  // namespace rbm
