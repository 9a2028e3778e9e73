#include "core/train/team.h"

#include "core/base/eigen.h"

namespace rbm {

size_t Team::Total(size_t own) const {
  auto total = static_cast<double>(own);
  Sum(std::span(&total, 1));
  return static_cast<size_t>(total);
}

std::vector<float> Team::Mean(std::vector<float> own) const {
  Sum(own);
  AsArray(own) /= static_cast<float>(size());
  return own;
}

std::vector<size_t> Team::Agreed(const std::vector<size_t>& own) const {
  std::vector<double> values(Total(rank() == 0 ? own.size() : 0));
  if (rank() == 0) std::ranges::copy(own, values.begin());
  Sum(values);
  return {values.begin(), values.end()};
}

void Team::Reduce(std::span<Learner> learners, std::vector<float>& buffer) const {
  if (size() == 1) return;
  std::vector<std::span<float>> parts;
  for (Learner& learner : learners) {
    Gradient& gradient = learner.gradient();
    for (size_t r = 0; r < gradient.weights.rows(); ++r) parts.push_back(gradient.weights.row(r));
    parts.insert(parts.end(), {gradient.visible, gradient.precision, gradient.hidden,
                               gradient.hidden_data_mean, gradient.visible_data_mean});
  }
  buffer.clear();
  for (const std::span<float> part : parts) buffer.insert(buffer.end(), part.begin(), part.end());
  Sum(buffer);
  for (size_t first = 0; const std::span<float> part : parts) {
    AsArray(part) = AsArray(std::span(buffer).subspan(first, part.size())) * (1.0F / size());
    first += part.size();
  }
}

Settings Team::ShareOf(Settings whole) const {
  if (size() == 1) return whole;
  whole.batch_size = CeilDiv(whole.batch_size, size());
  whole.chains = CeilDiv(whole.chains, size());
  whole.seed = RandomKey(whole.seed).With(Purpose::kTeam).With(rank()).bits();
  return whole;
}

const Team& Alone() {
  static const Team team;
  return team;
}

}  // namespace rbm
