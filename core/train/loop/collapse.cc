#include "core/train/loop/collapse.h"

#include <cmath>

#include "core/train/tuning.h"

namespace rbm {
namespace {

bool IsClearlyBelow(const ValidationScore& result, double other) {
  return !(result.value >=
           other - 3 * result.uncertainty -
               std::max(tuning::kLeastCollapse, tuning::kCollapseShare * std::abs(other)));
}

}  // namespace

double IndependentScore(const TrainingData& data, RandomKey key) {
  constexpr size_t kMostCells = size_t{1} << 24;
  const States rows = data.valid.DrawSample(
      std::min(tuning::kScoredValidRows, CeilDiv(kMostCells, data.train.cols())), key);
  const Layer base = LayerWithMeans(data.train.layer(), data.base_means);
  const double log_normalizer = base.LogNormalizer(base.bias);
  std::array<double, 2> sums{0, static_cast<double>(rows.rows())};
  for (size_t r = 0; r < rows.rows(); ++r)
    sums[0] += base.LogWeight(base.bias, rows.view(), r) - log_normalizer;
  data.processes.Sum(std::span<double>(sums));
  return sums[0] / sums[1];
}

void RequireNoCollapse(const ValidationScore& result, double independent,
                       const std::function<double()>& score_start) {
  if (!IsClearlyBelow(result, independent)) return;
  const double start = score_start();
  if (!IsClearlyBelow(result, start)) return;
  Fail(ErrorKind::kFailedPrecondition,
       "training collapsed: on the validation rows the model scores {:.4g} nats below independent "
       "columns, and {:.4g} below its own start; nothing was published, so try the default options "
       "or a lower learning rate",
       independent - result.value, start - result.value);
}

std::optional<Diagnosis> DiagnoseLearning(const ValidationScore& result, double independent) {
  if (result.value >
      independent + result.uncertainty + tuning::kLeastLearning * std::abs(independent))
    return std::nullopt;
  return Diagnosis{
      Diagnosis::Kind::kLittleLearned,
      "the model is hardly better than independent columns on the validation rows; "
      "either the run was too short, or the columns have little to do with each other"};
}

}  // namespace rbm
