#include "tests/support/quadrature.h"

#include <cmath>

namespace rbm::test {
namespace {

struct Point {
  Values values;
  double weight;
};

// Simpson's rule, since a rectified unit's density does not fade at 0.
std::vector<Point> GridOf(UnitType type) {
  const double step = type == UnitType::kRectified ? 0.1 : 0.25;
  const double start = type == UnitType::kRectified ? 0 : -12;
  std::vector<Point> grid;
  for (int i = 0; start + i * step <= 12; ++i) {
    const double weight = i == 0 ? 1 : 2 + 2 * (i % 2);
    grid.push_back({{start + i * step}, weight * step / 3});
  }
  return grid;
}

std::vector<Point> PointsOf(const Group& variable, std::span<const float> known) {
  if (!known.empty() && !variable.HasHole(known)) {
    return {{{&known[variable.first], &known[variable.first] + variable.size}, 1}};
  }
  if (!variable.discrete()) return GridOf(variable.type);
  if (variable.type == UnitType::kBinary) return {{{0}, 1}, {{1}, 1}};
  std::vector<Point> points;
  if (variable.type == UnitType::kExclusive) points.push_back({Values(variable.size), 1});
  for (size_t k = 0; k < variable.size; ++k) {
    if (!known.empty() && known[variable.first + k] == 0) continue;
    points.emplace_back(Point{Values(variable.size), 1}).values[k] = 1;
  }
  return points;
}

// Each weight includes exp(-the layer's own energy).
std::vector<Point> PointsOf(const Layer& layer, std::span<const float> known) {
  std::vector<Point> points{{{}, 1}};
  for (const Group& variable : layer.Variables()) {
    std::vector<Point> longer;
    for (const Point& last : PointsOf(variable, known)) {
      for (const Point& start : points) {
        Point& point = longer.emplace_back(Point{start.values, start.weight * last.weight});
        point.values.insert(point.values.end(), last.values.begin(), last.values.end());
      }
    }
    points = std::move(longer);
  }
  for (Point& point : points) {
    for (size_t u = 0; u < layer.size(); ++u) {
      const double x = point.values[u];
      point.weight *=
          std::exp(layer.bias[u] * x - (layer.discrete() ? 0 : layer.precision[u] * x * x / 2));
    }
  }
  return points;
}

}  // namespace

Quadrature::Quadrature(const Rbm& rbm, std::span<const float> known)
    : visible_(rbm.visible.size()),
      hidden_(rbm.hidden.size()),
      squares_(visible_.size()),
      products_(visible_.size() * hidden_.size()) {
  double total = 0;
  const std::vector<Point> hidden_points = PointsOf(rbm.hidden, {});
  for (const Point& v : PointsOf(rbm.visible, known)) {
    Values pull(hidden_.size());
    for (size_t k = 0; k < products_.size(); ++k)
      pull[k % pull.size()] +=
          v.values[k / pull.size()] * rbm.weights(k / pull.size(), k % pull.size());
    double mass = 0;
    Values moments(hidden_.size());
    for (const Point& h : hidden_points) {
      double coupling = 0;
      for (size_t j = 0; j < pull.size(); ++j) coupling += pull[j] * h.values[j];
      const double weight = v.weight * h.weight * std::exp(coupling);
      mass += weight;
      for (size_t j = 0; j < pull.size(); ++j) moments[j] += weight * h.values[j];
    }
    total += mass;
    for (size_t j = 0; j < pull.size(); ++j) hidden_[j] += moments[j];
    for (size_t i = 0; i < visible_.size(); ++i) {
      visible_[i] += mass * v.values[i];
      squares_[i] += mass * v.values[i] * v.values[i];
      for (size_t j = 0; j < pull.size(); ++j)
        products_[i * pull.size() + j] += v.values[i] * moments[j];
    }
  }
  log_sum_ = std::log(total);
  for (Values* sums : {&visible_, &hidden_, &squares_, &products_}) {
    for (double& sum : *sums) sum /= total;
  }
}

}  // namespace rbm::test
