#include "core/table/cell_scores.h"

namespace rbm {
namespace {

// Calls `visit(row, value)` for the known cells of a numeric or date column.
template <typename Visit>
void ForEachValue(const Column& column, size_t used, size_t unit, const RowEncoder& encoder,
                  RowsView units, Visit visit) {
  for (size_t r = 0; r < units.rows() && !column.levels.list.empty(); ++r) {
    if (std::isnan(units.At(r, unit))) continue;
    const Cell cell = encoder.CellAt(r, used);
    visit(r, (column.type == ColumnType::kDate ? ReadDate(cell.Label(), column.date_style)
                                               : cell.number)
                 .value_or(0));
  }
}

// The surprise of a level is by the column's density, blurred so that values which many rows share
// exactly do not drown all else. Only its excess over the mean counts, and that by its square: one
// far value is stranger than many that are a little off.
void ScoreLevels(const NumberLevels& levels, std::span<float> handicaps,
                 std::span<float> rarities) {
  constexpr double kBlurInDeviations = 0.1;
  const double blur = kBlurInDeviations * levels.Deviation();
  const auto rows = static_cast<double>(levels.Count());
  const std::vector<Level>& list = levels.list;
  std::vector<double> densities(list.size());
  double from_below = 0;
  double from_above = 0;
  for (size_t k = 0, back = list.size() - 1; k < list.size(); ++k, --back) {
    if (k != 0) {
      from_below *= std::exp((list[k - 1].mean - list[k].mean) / blur);
      from_above *= std::exp((list[back].mean - list[back + 1].mean) / blur);
    }
    densities[k] += from_below += list[k].count / rows;
    densities[back] += std::exchange(from_above, from_above + list[back].count / rows);
  }
  double mean_surprise = 0;
  for (size_t k = 0; k < list.size(); ++k)
    mean_surprise -= list[k].count / rows * std::log(densities[k]);
  for (size_t k = 0; k < list.size(); ++k) {
    handicaps[k] = static_cast<float>(std::log(list[k].count / rows));
    rarities[k] =
        static_cast<float>(std::pow(std::max(0.0, -std::log(densities[k]) - mean_surprise), 2));
  }
}

double OddityOfNumber(const NumberLevels& levels, double value) {
  const double lowest = levels.list.front().low;
  const bool is_amount = lowest == 0 || (lowest > 0 && levels.step >= 1);
  // Among so many whole numbers, a fraction is no chance either.
  constexpr uint64_t kRowsThatShowBounds = 30;
  const bool is_fraction = levels.step >= 1 && !levels.IsOnGrid(value);
  if (levels.Count() >= kRowsThatShowBounds && ((value < 0 && is_amount) || is_fraction))
    return INFINITY;
  const double distance = levels.Distance(value);
  if (distance == 0) return 0;
  // It is as rare as one row of its level, and rarer still by a normal distribution's tail.
  const double deviations = distance / levels.Deviation();
  const double count = levels.list[levels.Find(value)].count;
  return std::min(1.0, 4 * deviations) * std::log1p(count) + deviations * (2 + deviations / 2);
}

}  // namespace

std::vector<double> CellCosts(const Columns& columns, const RowEncoder& encoder, RowsView units) {
  std::vector<double> costs(units.rows());
  if (columns.binary()) return costs;
  columns.ForEachUsed(units.cols(), [&](const Column& column, size_t used, size_t unit) {
    // A date gets a chance, and not a density by the second.
    const double unit_of_length =
        column.type == ColumnType::kDate ? std::log(column.levels.resolution) : 0;
    ForEachValue(column, used, unit, encoder, units, [&](size_t row, double value) {
      costs[row] += column.levels.Cost(value) - unit_of_length;
    });
    for (size_t r = 0; r < units.rows() && column.type == ColumnType::kGaussian; ++r)
      costs[r] += std::isnan(units.At(r, unit)) ? 0 : std::log(column.deviation);
  });
  return costs;
}

UnitScores ScoreUnits(const Columns& columns) {
  UnitScores scores;
  bool any = false;
  columns.ForEachUsed(0, [&](const Column& column, size_t /*used*/, size_t unit) {
    scores.handicaps.resize(unit + column.units());
    scores.rarities.resize(unit + column.units());
    any |= column.type == ColumnType::kNumeric || column.pooled_values != 0;
    if (column.type == ColumnType::kNumeric)
      ScoreLevels(column.levels, std::span(scores.handicaps).subspan(unit),
                  std::span(scores.rarities).subspan(unit));
    if (column.pooled_values != 0)
      scores.handicaps.back() = static_cast<float>(std::log(column.pooled_values));
  });
  return any ? scores : UnitScores();
}

std::vector<Oddity> FindOddities(const Columns& columns, const RowEncoder& encoder,
                                 RowsView units) {
  std::vector<Oddity> oddities;
  for (const auto& [row, used] : encoder.refused()) oddities.push_back({row, used, INFINITY});
  columns.ForEachUsed(0, [&](const Column& column, size_t used, size_t unit) {
    const NumberLevels& levels = column.levels;
    ForEachValue(column, used, unit, encoder, units, [&](size_t row, double value) {
      // Later dates are to be expected, so only those count that lie many spans away.
      constexpr double kShortestSpan = 365 * kSecondsInDay;
      const double nats =
          column.type == ColumnType::kDate
              ? std::floor(levels.Distance(value) /
                           std::max(kShortestSpan, levels.list.back().high - levels.list[0].low))
              : OddityOfNumber(levels, value);
      if (nats > 0) oddities.push_back({row, used, nats});
    });
  });
  return oddities;
}

}  // namespace rbm
