#include "core/table/decoding.h"

#include <numeric>

#include "core/base/error.h"

namespace rbm {
namespace {

using enum Decoding::Results;

size_t Likeliest(std::span<const float> chances) {
  return std::ranges::max_element(chances) - chances.begin();
}

// Rounding each column by itself could leave a block without its 1.
void RoundBlocks(const Columns& columns, Matrix& means) {
  std::vector<bool> has_words(means.cols());
  columns.ForEachUsed(means.cols(), [&](const Column& column, size_t /*used*/, size_t unit) {
    has_words[unit] = !column.words.empty();
  });
  for (const Block& block : columns.blocks) {
    for (size_t r = 0; r < means.rows() && has_words[block.first]; ++r) {
      const std::span<float> own = means.row(r).subspan(block.first, block.size);
      const size_t best = Likeliest(own);
      const bool empty =
          block.may_be_empty && own[best] < 1 - std::accumulate(own.begin(), own.end(), 0.0F);
      std::ranges::fill(own, 0.0F);
      own[best] = empty ? 0 : 1;
    }
  }
}

double NumberOf(const Column& column, std::span<const float> own, Decoding::Results results,
                RandomKey key) {
  if (column.type == ColumnType::kGaussian) return column.mean + column.deviation * own[0];
  const NumberLevels& levels = column.levels;
  if (results == kDraws) return levels.Draw(Likeliest(own), key.Uniform());
  const double expectation = levels.Expectation(own);
  return results == kValues ? levels.Nearest(expectation) : expectation;
}

// For a column whose numbers a float cannot stand for.
std::string Spell(const Column& column, double number, Decoding::Results results) {
  if (column.sign.empty()) return fmt::format("{:.0f}", number);
  const bool on_grid = column.levels.step != 0 && results != kExpectations;
  const auto decimals = static_cast<int>(std::lround(-std::log10(column.levels.resolution)));
  return WriteWithSign(number, column.sign, on_grid ? std::max(decimals, 0) : -1);
}

double MomentOf(const Column& column, std::span<const float> own, Decoding::Results results,
                RandomKey key) {
  const NumberLevels& trend = column.levels;
  const size_t level = trend.Find(trend.Expectation(own));
  own = own.subspan(trend.list.size());
  std::vector<size_t> part_levels;
  for (const DatePart part : column.calendar.parts) {
    part_levels.push_back(Likeliest(own.first(LevelsOf(part))));
    own = own.subspan(LevelsOf(part));
  }
  return MomentWith(trend, level, column.calendar, part_levels,
                    results == kDraws ? key : RandomKey());
}

}  // namespace

Cells DecodeRows(const Columns& columns, RowsView units, const Decoding& decoding) {
  Matrix values = ToMatrix(units);
  const Decoding::Results results = decoding.results;
  if (results == kValues) RoundBlocks(columns, values);
  Cells cells(values.rows(), columns.UsedCount(values.cols()));
  columns.ForEachUsed(values.cols(), [&](const Column& column, size_t used, size_t unit) {
    const bool spelled = column.categories.empty() && column.needs_text();
    for (size_t r = 0; r < values.rows(); ++r) {
      const std::span<const float> own = values.row(r).subspan(unit, column.units());
      const RandomKey key =
          decoding.key.With(Purpose::kLevels).With(decoding.first_row + r).With(used);
      if (std::isnan(own[0])) continue;
      if (column.type == ColumnType::kCategorical) {
        cells.Set(r, used, CellOfLabel(column.categories[Likeliest(own)]));
      } else if (column.type == ColumnType::kDate) {
        cells.Set(r, used, {{}, WriteDate(MomentOf(column, own, results, key), column.date_style)});
      } else if (column.type != ColumnType::kBinary) {
        const double value = NumberOf(column, own, results, key);
        cells.Set(r, used, {value, spelled ? Spell(column, value, results) : ""});
      } else if (column.words.empty() || results == kExpectations) {
        cells.Set(r, used, {own[0] * columns.scale, {}});
      } else {
        cells.Set(r, used, CellOfLabel(column.words[own[0] > 0.5F ? 1 : 0]));
      }
    }
  });
  return cells;
}

SquaredErrors ErrorsOf(const Columns& columns, RowsView units, ConstMatrixView reconstruction) {
  const Matrix values = ToMatrix(units);
  SquaredErrors errors;
  columns.ForEachUsed(values.cols(), [&](const Column& column, size_t /*used*/, size_t unit) {
    const bool has_levels = !column.levels.list.empty();
    const double deviation = has_levels ? column.levels.Deviation() : 1;
    for (size_t r = 0; r < values.rows(); ++r) {
      const std::span<const float> own = values.row(r).subspan(unit, column.units());
      const std::span<const float> rebuilt = reconstruction.row(r).subspan(unit, own.size());
      if (std::isnan(own[0])) continue;
      ++errors.cells;
      if (has_levels) {
        errors.sum += std::pow(
            (column.levels.Expectation(rebuilt) - column.levels.Expectation(own)) / deviation, 2);
        continue;
      }
      for (size_t u = 0; u < own.size(); ++u)
        errors.sum += std::pow(rebuilt[u] - own[u], 2) / (column.categories.empty() ? 1 : 2);
    }
  });
  return errors;
}

}  // namespace rbm
