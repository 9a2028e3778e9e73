#include "tests/support/machines.h"

#include <cmath>

#include "core/kinds/bm/bm_machine.h"
#include "core/kinds/dbm/dbm_machine.h"
#include "core/kinds/dbn/dbn_machine.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

Matrix StatesOf(const Layer& layer) {
  const std::vector<Group> variables = layer.Variables();
  size_t count = 1;
  for (const Group& variable : variables) count *= variable.levels();
  Matrix states(count, layer.size());
  for (size_t s = 0; s < count; ++s) {
    for (size_t rest = s; const Group& variable : variables) {
      if (const size_t unit = variable.UnitAt(rest % variable.levels()); unit != SIZE_MAX)
        states(s, unit) = 1;
      rest /= variable.levels();
    }
  }
  return states;
}

double Dot(std::span<const float> a, const float* b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += double{a[i]} * b[i];
  return sum;
}

double Between(const Matrix& weights, const float* below, const float* above) {
  double sum = 0;
  for (size_t i = 0; i < weights.rows(); ++i) sum += below[i] * Dot(weights.row(i), above);
  return sum;
}

// The logarithm of the unnormalized probability.
double LogWeight(const Model& model, const float* state) {
  if (const auto* bm = dynamic_cast<const BmMachine*>(model.machine.get()))
    return Dot(bm->bm().Units().bias, state) + Between(bm->bm().couplings, state, state) / 2;
  const auto* dbn = dynamic_cast<const DbnMachine*>(model.machine.get());
  const auto* dbm = dynamic_cast<const DbmMachine*>(model.machine.get());
  const Stack stack = dbn != nullptr ? dbn->layers().stack()
                      : dbm != nullptr
                          ? dbm->layers().stack()
                          : Stack{&dynamic_cast<const RbmMachine&>(*model.machine).rbm()};
  double sum = 0;
  for (const Rbm* rbm : stack) {
    const float* above = state + rbm->visible.size();
    const auto with_above = [&](const float* below) {
      return Dot(rbm->visible.bias, below) + Between(rbm->weights, below, above);
    };
    sum += with_above(state);
    if (rbm == stack.back()) {
      sum += Dot(rbm->hidden.bias, above);
    } else if (dbn != nullptr) {
      const Matrix others = StatesOf(rbm->visible);
      double normalizer = 0;
      for (size_t s = 0; s < others.rows(); ++s)
        normalizer += std::exp(with_above(others.row(s).data()));
      sum -= std::log(normalizer);
    }
    state = above;
  }
  return sum;
}

Bm RandomBm(const Layer& visible, size_t hidden, double spread) {
  Bm bm{visible, UniformLayer(UnitType::kBinary, hidden)};
  const Layer units = bm.Units();
  const Rbm random = RandomRbm(units, units, spread);
  std::copy_n(random.visible.bias.begin(), visible.size(), bm.visible.bias.begin());
  std::copy_n(random.hidden.bias.begin(), hidden, bm.hidden.bias.begin());
  bm.couplings = Matrix(units.size(), units.size());
  for (const Group& variable : units.Variables()) {
    for (size_t i = variable.first; i < variable.first + variable.size; ++i) {
      for (size_t j = 0; j < variable.first; ++j)
        bm.couplings(i, j) = bm.couplings(j, i) = random.weights(i, j);
    }
  }
  return bm;
}

}  // namespace

Model RandomModel(std::string_view kind, const Layer& visible, const std::vector<size_t>& hidden,
                  double spread) {
  const std::vector<float> means = NeutralMeans(visible);
  if (kind == "bm")
    return {std::make_shared<BmMachine>(RandomBm(visible, hidden[0], spread), means)};
  TrainedStack layers{{RandomRbm(visible, UniformLayer(UnitType::kBinary, hidden[0]), spread)},
                      {means}};
  if (kind == "rbm") return ModelOf(layers.rbms[0], {}, means);
  for (size_t layer = 1; layer < hidden.size(); ++layer) {
    Rbm rbm = RandomRbm(hidden[layer - 1], hidden[layer], spread, layer + 1);
    if (kind == "dbm") rbm.visible = layers.rbms.back().hidden;
    layers.rbms.push_back(std::move(rbm));
  }
  for (const size_t units : hidden) layers.means.emplace_back(units, 0.5F);
  if (kind == "dbm") return {std::make_shared<DbmMachine>(std::move(layers))};
  return {std::make_shared<DbnMachine>(std::move(layers))};
}

Enumeration::Enumeration(const Model& model) : visible_states_(StatesOf(model.visible())) {
  Layer all = model.visible();
  for (const Layer* hidden : model.machine->hidden_layers()) all.Extend(*hidden);
  states_ = StatesOf(all);
  double sum = 0;
  for (size_t s = 0; s < states_.rows(); ++s)
    sum += probabilities_.emplace_back(std::exp(LogWeight(model, states_.row(s).data())));
  for (double& probability : probabilities_) probability /= sum;
  log_partition_ = std::log(sum);
}

bool Enumeration::Agrees(size_t state, std::span<const float> known) const {
  for (size_t u = 0; u < known.size(); ++u) {
    if (!std::isnan(known[u]) && known[u] != states_(state, u)) return false;
  }
  return true;
}

double Enumeration::LogProbability(std::span<const float> known) const {
  double sum = 0;
  for (size_t s = 0; s < states_.rows(); ++s) sum += Agrees(s, known) ? probabilities_[s] : 0;
  return std::log(sum);
}

std::vector<double> Enumeration::Means(std::span<const float> known) const {
  const double total = std::exp(LogProbability(known));
  std::vector<double> means(states_.cols());
  for (size_t s = 0; s < states_.rows(); ++s) {
    if (!Agrees(s, known)) continue;
    for (size_t u = 0; u < means.size(); ++u) means[u] += states_(s, u) * probabilities_[s] / total;
  }
  return means;
}

double Enumeration::LargestMisfit(RowsView rows) const {
  const Matrix values = ToMatrix(rows);
  double largest = 0;
  for (size_t s = 0; s < visible_states_.rows(); ++s) {
    double share = 0;
    for (size_t r = 0; r < values.rows(); ++r)
      share += std::ranges::equal(values.row(r), visible_states_.row(s)) ? 1.0 / values.rows() : 0;
    largest = std::max(largest, std::abs(share - std::exp(LogProbability(visible_states_.row(s)))));
  }
  return largest;
}

}  // namespace rbm::test
