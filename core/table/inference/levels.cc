#include "core/table/inference/levels.h"

#include "core/base/error.h"

namespace rbm {
namespace {

// More levels cost time in proportion, and add little that the draws within a level do not.
constexpr size_t kMostLevels = 48;
constexpr size_t kFewestLevels = 4;
// The sample places borders to within a few percent of a level.
constexpr size_t kMostSampledRows = 20'000;
constexpr size_t kFewestSampledRows = 200;
constexpr size_t kMostSampledCells = size_t{1} << 20;

}  // namespace

LevelFinder::LevelFinder(const InferenceInput& input, std::vector<Candidate>& candidates,
                         size_t budget)
    : input_(input), candidates_(candidates), budget_(budget) {
  for (size_t c = 0; c < candidates.size(); ++c) {
    const ColumnType type = candidates[c].column.type;
    if (type == ColumnType::kNumeric || type == ColumnType::kDate) tallies_.push_back({c});
  }
}

std::optional<double> LevelFinder::ValueOf(const Cell& cell, const Tally& tally) const {
  const Column& column = candidates_[tally.column].column;
  if (column.type == ColumnType::kDate) return ReadDate(cell.Label(), column.date_style);
  return cell.number && std::isfinite(*cell.number) ? cell.number : std::nullopt;
}

void LevelFinder::Sample(std::vector<InferenceInput::Visit>& visits) {
  if (tallies_.empty()) return;
  sampled_rows_ = std::min(input_.rows, std::clamp(kMostSampledCells / tallies_.size(),
                                                   kFewestSampledRows, kMostSampledRows));
  input_.reserve(tallies_.size() * sampled_rows_ * sizeof(double));
  for (Tally& tally : tallies_) tally.sample.reserve(sampled_rows_);
  visits.emplace_back([this](const CellsView& cells, size_t first_row) {
    for (size_t r = 0; r < cells.rows(); ++r) {
      // Rows at even intervals might all have the same place in a cycle.
      if (RandomKey(first_row + r).Uniform() * input_.rows >= sampled_rows_) continue;
      for (Tally& tally : tallies_) {
        const std::optional<double> value = ValueOf(cells.At(r, tally.column), tally);
        if (value && tally.sample.size() < sampled_rows_) tally.sample.push_back(*value);
      }
    }
  });
}

void LevelFinder::Cut(std::vector<InferenceInput::Visit>& visits) {
  if (tallies_.empty()) return;
  const size_t most = std::clamp(budget_ / tallies_.size(), kFewestLevels, kMostLevels);
  // The cutters, with a level on either side of each common value, and then the columns' own copy.
  input_.reserve(tallies_.size() * 8 * (most + 1) * sizeof(Level));
  const bool is_whole = sampled_rows_ == input_.rows;
  for (Tally& tally : tallies_) tally.cutter.emplace(tally.sample, most, is_whole);
  if (is_whole) return;
  visits.emplace_back([this](const CellsView& cells, size_t /*first_row*/) {
    for (size_t r = 0; r < cells.rows(); ++r) {
      for (Tally& tally : tallies_) {
        if (const std::optional<double> value = ValueOf(cells.At(r, tally.column), tally))
          tally.cutter->Add(*value);
      }
    }
  });
}

void LevelFinder::Finish() {
  for (Tally& tally : tallies_) {
    Column& column = candidates_[tally.column].column;
    column.levels = tally.cutter.value().Finish();
    if (column.levels.list.empty())
      Reject("column {} cannot be numeric: it has no finite number", tally.column + 1);
    if (column.type != ColumnType::kDate) continue;
    column.calendar = CalendarOf(column.levels, tally.sample);
    // A date stands for its whole day, or for whatever its times are rounded to.
    NumberLevels& trend = column.levels;
    trend.resolution = std::min(trend.step, kSecondsInDay);
  }
}

NumberLevels LevelsOfBits(const ColumnSurvey& seen) {
  const auto ones = static_cast<uint64_t>(std::lround(seen.Mean() * seen.numbers()));
  NumberLevels levels{{{0, 0, 0, seen.numbers() - ones}, {1, 1, 1, ones}}, 1, 1};
  std::erase_if(levels.list, [](const Level& level) { return level.count == 0; });
  return levels;
}

}  // namespace rbm
