#include "core/kinds/ratings/ratings_machine.h"

#include "core/base/eigen.h"

namespace rbm {
namespace {

constexpr const char* kChoiceWeights = "choices.weights";
constexpr const char* kStrengths = "choices.strengths";
constexpr const char* kScales = "choices.scales";
constexpr const char* kShares = "choices.shares";
constexpr const char* kTasteMeans = "tastes.means";
constexpr const char* kTasteVariances = "tastes.variances";
constexpr const char* kPrecisions = "tastes.precisions";
constexpr const char* kConstants = "tastes.constants";
constexpr size_t kConstantCount = 7;

// Popularity orders the items that a history says nothing of.
constexpr float kWeightOfPopularity = 1e-4F;

class RatingsModels : public Kind {
 public:
  RatingsModels() : Kind({.number = 6, .name = "ratings", .chooses_hidden = true}) {}

  // Rows of units would cost people times items, so core/model/ratings_training.h trains this kind.
  std::vector<size_t> ChooseLayers(std::vector<size_t> /*given*/,
                                   const TrainingOptions& /*options*/, size_t /*rows*/,
                                   const Layer& /*visible*/) const override {
    RefuseRows();
  }
  size_t TrainingBytes(const TrainingOptions& /*options*/, const std::vector<size_t>& /*layers*/,
                       size_t /*rows*/, const Layer& /*visible*/) const override {
    RefuseRows();
  }
  std::shared_ptr<Machine> Train(const MachineTask& /*task*/) const override { RefuseRows(); }

  std::shared_ptr<Machine> Load(TensorReader& tensors,
                                std::vector<float> /*base_means*/) const override {
    const auto vector = [&](const char* tensor) {
      return tensors.Units(tensor, UnitType::kBinary).bias;
    };
    Choices choices{{}, vector(kStrengths), vector(kScales), vector(kShares)};
    const size_t items = choices.scales.size();
    choices.weights = tensors.Weights(kChoiceWeights, items, choices.units());
    constexpr float kFaintest = 1e-6F;
    bool valid = choices.shares.size() == items && std::ranges::min(choices.scales) >= kFaintest;
    std::optional<Tastes> tastes;
    std::vector<float> numbers(kConstantCount);
    if (tensors.Has(kPrecisions)) {
      const std::vector<float> precisions = vector(kPrecisions);
      numbers = vector(kConstants);
      valid &= numbers.size() == kConstantCount && precisions.size() <= kMaxTasteUnits;
      numbers.resize(kConstantCount);
      tastes = {{numbers[0], numbers[1], numbers[2], numbers[3]},
                {tensors.Weights(kTasteMeans, items, precisions.size()),
                 tensors.Weights(kTasteVariances, items, precisions.size())},
                precisions,
                numbers[4],
                numbers[5]};
      valid &= tastes->scale.low <= tastes->scale.high && tastes->scale.deviation > 0 &&
               tastes->noise >= kFaintest && std::ranges::min(precisions) > 0 &&
               AsEigen(tastes->items.variances.view()).minCoeff() >= 0;
    }
    choices.Prepare();
    auto machine =
        std::make_shared<RatingsMachine>(std::move(choices), std::move(tastes), numbers.back());
    if (!valid || tensors.VisibleTypes(items) != machine->visible())
      Reject("the file's tensors and columns are no model of ratings");
    return machine;
  }

 private:
  [[noreturn]] static void RefuseRows() {
    Reject("a model of ratings is trained from scratch, by one process, on all the ratings");
  }
};

}  // namespace

const Kind& RatingsKind() {
  static const RatingsModels kind;
  return kind;
}

const RatingsMachine* AsRatings(const Machine& machine) {
  return dynamic_cast<const RatingsMachine*>(&machine);
}

RatingsMachine::RatingsMachine(Choices choices, std::optional<Tastes> tastes, float keenness)
    : Machine({}),
      choices_(std::move(choices)),
      tastes_(std::move(tastes)),
      visible_(
          UniformLayer(tastes_ ? UnitType::kGaussian : UnitType::kBinary, choices_.scales.size())),
      hidden_(
          UniformLayer(UnitType::kGaussian, choices_.units() + (tastes_ ? tastes_->units() : 0))) {
  if (!tastes_) return;
  const auto [low, high, mean, deviation] = tastes_->scale;
  constants_ = {low, high, mean, deviation, tastes_->noise, tastes_->bias_of_new_items, keenness};
}

void RatingsMachine::Tune(std::vector<float> strengths, float keenness) {
  choices_.strengths = std::move(strengths);
  if (tastes_) constants_.back() = keenness;
}

const Tastes& RatingsMachine::RequireTastes() const {
  if (tastes_) return *tastes_;
  Fail(ErrorKind::kFailedPrecondition,
       "this version was trained without ratings, so it predicts none; it can recommend");
}

void RatingsMachine::Embed(const SparseView& histories, MatrixView features,
                           const Execution& execution) const {
  choices_.Features(histories, features.Columns(0, choices_.units()), execution);
  if (tastes_)
    tastes_->Features(histories, features.Columns(choices_.units(), tastes_->units()), execution);
}

std::vector<std::vector<Recommendation>> RatingsMachine::Recommend(
    const SparseView& histories, size_t count, const Execution& execution) const {
  const size_t items = visible_.size();
  std::vector<std::vector<Recommendation>> best(histories.rows());
  ForEachBlock(histories.rows(), RowsPerBlock(items), [&](size_t first, size_t people) {
    execution.ThrowIfCancelled();
    const SparseView block = histories.Slice(first, people);
    Matrix features(people, hidden_.size());
    Matrix affinities(people, items);
    Embed(block, features.view(), execution);
    choices_.Affinities(features.view().Columns(0, choices_.units()), affinities.view(), execution);
    execution.ParallelFor(people, people * items, [&](size_t r) {
      best[first + r] = BestOf(
          features.row(r), affinities.row(r),
          block.indices.subspan(block.offsets[r], block.offsets[r + 1] - block.offsets[r]), count);
    });
  });
  return best;
}

// A score is the affinity times about the chance of a good rating. That is at most 1, so few items
// need their rating predicted.
std::vector<Recommendation> RatingsMachine::BestOf(std::span<const float> features,
                                                   std::span<float> affinities,
                                                   std::span<const uint32_t> had,
                                                   size_t count) const {
  AsArray(affinities) = AsArray(affinities).max(0) +
                        (had.empty() ? 1 : kWeightOfPopularity) * AsArray(choices_.shares);
  for (const uint32_t item : had) affinities[item] = -1;
  const auto is_better = [](const Recommendation& one, const Recommendation& other) {
    return std::pair(-one.score, one.item) < std::pair(-other.score, other.item);
  };
  // The worst so far is on top.
  std::vector<Recommendation> heap;
  float least = -1;
  for (uint32_t item = 0; item < affinities.size(); ++item) {
    float score = affinities[item];
    if (!(score > least)) continue;
    if (tastes_ && !had.empty()) {
      const float liking = tastes_->Standardized(features.subspan(choices_.units()), item);
      score /= 1 + std::exp(-constants_.back() * liking);
    }
    if (!(score > least)) continue;
    heap.push_back({item, score});
    std::ranges::push_heap(heap, is_better);
    if (heap.size() > count) {
      std::ranges::pop_heap(heap, is_better);
      heap.pop_back();
    }
    if (heap.size() == count) least = heap.front().score;
  }
  std::ranges::sort_heap(heap, is_better);
  return heap;
}

void RatingsMachine::Features(size_t /*layer*/, RowsView rows, const Outputs& outputs,
                              const Execution& execution) const {
  SparseRows histories{rows.cols()};
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t item = 0; item < rows.cols(); ++item) {
      const float value = rows.At(r, item);
      if (tastes_ ? !std::isnan(value) : value > 0) histories.Add(item, value);
    }
    histories.EndRow();
  }
  Embed(histories.view(), outputs.means, execution);
}

void RatingsMachine::Decode(size_t /*layer*/, RowsView hidden, MatrixView means,
                            const Execution& execution) const {
  const Matrix features = ToMatrix(hidden);
  if (!tastes_) {
    choices_.Affinities(features.view(), means, execution);
    AsEigen(means) = AsEigen(means).cwiseMax(0).cwiseMin(1);
    return;
  }
  for (size_t r = 0; r < means.rows; ++r) {
    for (size_t item = 0; item < means.cols; ++item)
      means.row(r)[item] = tastes_->Predict(features.row(r).subspan(choices_.units()), item);
  }
}

void RatingsMachine::Complete(RowsView rows, const Marginals& outputs,
                              const Execution& execution) const {
  if (!outputs.draws.empty()) RequireDensity("draws");
  Reconstruct(rows, outputs.expectations, execution);
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t item = 0; item < rows.cols(); ++item) {
      if (!std::isnan(rows.At(r, item))) outputs.expectations.row(r)[item] = rows.At(r, item);
    }
  }
}

std::vector<NamedTensor> RatingsMachine::Tensors() const {
  std::vector<NamedTensor> tensors{{kChoiceWeights, &choices_.weights},
                                   {kStrengths, nullptr, choices_.strengths},
                                   {kScales, nullptr, choices_.scales},
                                   {kShares, nullptr, choices_.shares}};
  if (!tastes_) return tensors;
  tensors.insert(tensors.end(), {{kTasteMeans, &tastes_->items.means},
                                 {kTasteVariances, &tastes_->items.variances},
                                 {kPrecisions, nullptr, tastes_->precisions},
                                 {kConstants, nullptr, constants_}});
  return tensors;
}

Matrix RatingsMachine::Filters() const {
  Matrix filters(hidden_.size(), visible_.size());
  AsEigen(filters.view().Slice(0, choices_.units())) =
      AsEigen(choices_.down.view()).array().colwise() * AsArray(choices_.strengths);
  if (!tastes_) return filters;
  AsEigen(filters.view().Slice(choices_.units(), tastes_->units())) =
      AsEigen(tastes_->items.means.view()).transpose();
  std::ranges::fill(filters.row(choices_.units()), 1.0F);
  return filters;
}

}  // namespace rbm
