#include "core/kinds/ratings/ranking_scores.h"

#include <numeric>

namespace rbm {
namespace {

constexpr size_t kShortList = 10;
constexpr size_t kLongList = 50;
// Each judge costs a product with all the weights, and a few thousand settle a choice.
constexpr size_t kProductsInAll = size_t{1} << 32;
constexpr size_t kFewestJudges = 200;
constexpr size_t kMostJudges = 3000;

bool Lists(const SparseRows& rows, size_t row, uint32_t item) {
  return std::binary_search(rows.indices.begin() + rows.offsets[row],
                            rows.indices.begin() + rows.offsets[row + 1], item);
}

double Discount(size_t rank) { return 1 / std::log2(rank + 2.0); }

}  // namespace

RankingJudges::RankingJudges(const SparseView& histories, const SparseView& held_out,
                             const RatingsMachine& machine, RandomKey key)
    : histories_{histories.cols}, liked_{histories.cols} {
  const size_t most = std::clamp(kProductsInAll / histories.cols / machine.hidden().size(),
                                 kFewestJudges, kMostJudges);
  const std::optional<Tastes>& tastes = machine.tastes();
  std::vector<uint32_t> people(histories.rows());
  std::iota(people.begin(), people.end(), 0);
  Shuffle(people, key);
  for (size_t next = 0; next < people.size() && size() < most; ++next) {
    held_out.Slice(people[next], 1).ForEach([&](size_t /*row*/, size_t item, float rating) {
      if (!tastes || rating > tastes->scale.mean) liked_.Add(item, rating);
    });
    if (liked_.indices.size() == liked_.offsets.back()) continue;
    liked_.EndRow();
    histories.Slice(people[next], 1).ForEach([&](size_t /*row*/, size_t item, float rating) {
      histories_.Add(item, rating);
    });
    histories_.EndRow();
  }
}

RankingScores RankingJudges::Score(const RatingsMachine& machine,
                                   const Execution& execution) const {
  return ScoreOf(machine.Recommend(histories_.view(), kLongList, execution));
}

RankingScores RankingJudges::ScoreOfPopularity(const RatingsMachine& machine,
                                               const Execution& execution) const {
  SparseRows nobody{histories_.cols};
  nobody.EndRow();
  const std::vector<Recommendation> popular =
      machine.Recommend(nobody.view(), nobody.cols, execution)[0];
  std::vector<std::vector<Recommendation>> lists(size());
  for (size_t r = 0; r < size(); ++r) {
    for (auto next = popular.begin(); next != popular.end() && lists[r].size() < kLongList;
         ++next) {
      if (!Lists(histories_, r, next->item)) lists[r].push_back(*next);
    }
  }
  return ScoreOf(lists);
}

RankingScores RankingJudges::ScoreOf(const std::vector<std::vector<Recommendation>>& lists) const {
  RankingScores scores;
  for (size_t r = 0; r < size(); ++r) {
    const size_t liked = liked_.offsets[r + 1] - liked_.offsets[r];
    double ideal = 0;
    for (size_t rank = 0; rank < std::min(liked, kLongList); ++rank) ideal += Discount(rank);
    for (size_t rank = 0; rank < lists[r].size(); ++rank) {
      if (!Lists(liked_, r, lists[r][rank].item)) continue;
      scores.gain += Discount(rank) / ideal / size();
      if (rank < kShortList) scores.precision += 1.0 / kShortList / size();
    }
  }
  return scores;
}

}  // namespace rbm
