#include "core/table/inference/column_inference.h"

#include "core/base/error.h"
#include "core/table/inference/bits.h"
#include "core/table/inference/categories.h"
#include "core/table/inference/levels.h"
#include "core/table/inference/pixels.h"
#include "core/table/inference/type_rules.h"

namespace rbm {
namespace {

std::vector<Candidate> CandidatesFor(const TableHead& head, const ColumnOptions& options) {
  std::vector<Candidate> candidates(head.width);
  for (size_t c = 0; c < head.names.size(); ++c) candidates[c].column.name = head.names[c];
  if (!options.frame_types.empty() && options.frame_types.size() != head.width)
    Reject("{} columns cannot have {} frame types", head.width, options.frame_types.size());
  for (size_t c = 0; c < options.frame_types.size(); ++c)
    candidates[c].column.frame_type = options.frame_types[c];
  for (const auto& [which, type] : options.types) {
    if (which != "*") {
      Candidate& candidate = candidates[FindColumn(head, which)];
      candidate.asked = type;
      candidate.asked_by_name = true;
      continue;
    }
    for (Candidate& candidate : candidates) {
      if (!candidate.asked_by_name) candidate.asked = type;
    }
  }
  if (!options.label_column.empty()) {
    Candidate& label = candidates[FindColumn(head, options.label_column)];
    label.asked = ColumnType::kIgnored;
    label.asked_by_name = true;
  }
  return candidates;
}

TableScan WithoutMarkedCells(const Table& table, const Columns& columns) {
  if (columns.missing_markers.empty()) return table.scan;
  return [&](const auto& visit) {
    table.scan([&](const CellsView& cells, size_t first_row) {
      // Sparse rows become dense here, so only a few at a time.
      ForEachBlock(cells.rows(), RowsPerBlock(cells.cols()), [&](size_t first, size_t count) {
        visit(WithoutMarked(cells.Slice(first, count), columns.absent(), columns.missing_markers)
                  .view(),
              first_row + first);
      });
    });
  };
}

// Returns the number of rows.
size_t SurveyAll(const TableScan& scan, bool absent_is_missing,
                 std::vector<Candidate>& candidates) {
  std::vector<ColumnSurvey> surveys(candidates.size());
  size_t rows = 0;
  scan([&](const CellsView& cells, size_t first_row) {
    Survey(cells, first_row, absent_is_missing, surveys);
    rows += cells.rows();
  });
  for (size_t c = 0; c < candidates.size(); ++c) {
    surveys[c].Finish(rows);
    candidates[c].seen = std::move(surveys[c]);
  }
  return rows;
}

// Says which words are values in categorical columns, and which signs numbers have.
void SettleSpellings(const ColumnOptions& options, std::vector<Candidate>& candidates) {
  for (const std::string& word : options.not_missing) {
    if (word.empty() || !IsMissing(word))
      Reject("{} is never taken for a missing cell, so it need not be declared", Quote(word));
    if (std::ranges::count(options.missing_markers, word) != 0)
      Reject("{} cannot be both missing and not missing", Quote(word));
  }
  const MissingWords none;
  for (size_t c = 0; c < candidates.size(); ++c) {
    Column& column = candidates[c].column;
    const ColumnSurvey& seen = candidates[c].seen;
    if (column.type == ColumnType::kCategorical) {
      auto [values, missing] =
          (seen.missing_words() != nullptr ? *seen.missing_words() : none)
              .Decide(options.not_missing, column.frame_type == kDeclaredCategories);
      std::erase_if(values, [&](const std::string& word) {
        return std::ranges::count(options.missing_markers, word) != 0;
      });
      column.not_missing = std::move(values);
      column.missing_words = std::move(missing);
    }
    if (column.type != ColumnType::kNumeric && column.type != ColumnType::kGaussian) continue;
    if (seen.signs().size() > 1) {
      Reject("column {} has numbers in both {} and {}; convert them to one", c + 1,
             seen.signs()[0].Symbol(), seen.signs()[1].Symbol());
    }
    if (!seen.signs().empty()) column.sign = seen.signs()[0];
  }
}

void Standardize(Candidate& candidate) {
  Column& column = candidate.column;
  column.mean = candidate.seen.Mean();
  column.deviation = candidate.seen.Deviation();
  // A constant column still needs a unit of length.
  if (column.deviation == 0) column.deviation = column.mean == 0 ? 1 : 0.01 * std::abs(column.mean);
}

// A matrix of bits gets probabilities as its results. In a table, they are 0 and 1.
void ChooseWords(std::vector<Candidate>& candidates, float scale) {
  const bool is_table = std::ranges::any_of(candidates, [](const Candidate& one) {
    return one.column.units() != 0 && one.column.type != ColumnType::kBinary;
  });
  for (Candidate& one : candidates) {
    if (one.column.type != ColumnType::kBinary || !one.seen.whole() || one.seen.high() > 1)
      continue;
    one.column.words = one.seen.Words();
    if (one.column.words.empty() && is_table && scale == 1) one.column.words = {"0", "1"};
  }
}

// Ratings share one scale, and an item may have too few to show it. Each column's statistics are
// pulled towards those of all, as by a few more rows.
void PoolRatings(std::vector<Candidate>& candidates) {
  constexpr double kPriorRows = 3;
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (const auto& [column, seen, asked, asked_by_name] : candidates) {
    if (column.type != ColumnType::kGaussian) continue;
    count += seen.numbers();
    sum += seen.numbers() * seen.Mean();
    squares += seen.numbers() * (std::pow(seen.Mean(), 2) + std::pow(seen.Deviation(), 2));
  }
  const double variance = (squares - sum * sum / count) / count;
  for (auto& [column, seen, asked, asked_by_name] : candidates) {
    if (column.type != ColumnType::kGaussian || !(variance > 0)) continue;
    const double own_share = seen.numbers() / (seen.numbers() + kPriorRows);
    column.mean = std::lerp(sum / count, seen.Mean(), own_share);
    column.deviation = std::sqrt(std::lerp(variance, std::pow(seen.Deviation(), 2), own_share));
  }
}

void GiveRatingsOneType(std::vector<Candidate>& candidates) {
  const bool any_number = std::ranges::any_of(candidates, [](const Candidate& one) {
    return one.column.type == ColumnType::kGaussian || one.column.type == ColumnType::kNumeric;
  });
  for (Candidate& candidate : candidates) {
    if (candidate.asked_by_name || candidate.column.type == ColumnType::kCategorical) continue;
    candidate.column.type =
        candidate.asked.value_or(any_number ? ColumnType::kGaussian : ColumnType::kBinary);
  }
}

}  // namespace

void InferenceInput::Scan(const std::vector<Visit>& visits) const {
  if (visits.empty()) return;
  scan([&](const CellsView& block, size_t first_row) {
    ForEachBlock(block.rows(), RowsPerBlock(block.cols()), [&](size_t first, size_t count) {
      const CellsView part = block.Slice(first, count);
      const States dense = Densify(part.sparse, absent);
      for (const Visit& visit : visits)
        visit(part.sparse.empty() ? part : CellsView{dense.view()}, first_row + first);
    });
  });
}

Columns InferColumns(const Table& table, const ColumnOptions& options, const Reserve& reserve) {
  const TableHead& head = table.head;
  Columns columns{.scale = options.scale.value_or(1),
                  .image = table.traits.image,
                  .absent_is_missing = options.absent_is_missing,
                  .zero_based = table.traits.zero_based,
                  .missing_markers = options.missing_markers};
  reserve(head.width * (sizeof(Candidate) + sizeof(Column)));
  std::vector<Candidate> candidates = CandidatesFor(head, options);
  const TableScan scan = WithoutMarkedCells(table, columns);
  const InferenceInput input{head, scan, SurveyAll(scan, columns.absent_is_missing, candidates),
                             columns.absent(), reserve};
  const bool alike = options.pixels_alike && ArePixels(columns.image, candidates);
  if (alike) columns.scale = GivePixelsOneType(options.scale, candidates);
  ChooseTypes(table, options, candidates);
  SettleSpellings(options, candidates);
  const bool ratings = columns.absent_is_missing && !head.has_real_names();
  if (ratings) GiveRatingsOneType(candidates);

  CategoryFinder categories(input, candidates, table.traits.aligned || alike || ratings);
  LevelFinder levels(input, candidates, options.level_budget);
  BitColumns bits(input, candidates);
  std::vector<InferenceInput::Visit> visits;
  categories.Count(visits);
  levels.Sample(visits);
  if (!ratings && !options.scale && columns.image.empty()) bits.Count(visits);
  input.Scan(std::exchange(visits, {}));
  categories.Choose(visits);
  levels.Cut(visits);
  bits.FindBlocks(visits);
  input.Scan(visits);
  categories.Finish();
  levels.Finish();
  if (!options.scale) columns.blocks = bits.Finish();
  // All slips together are about as likely as one row.
  if (!columns.blocks.empty()) columns.slip_chance = 1.0F / (input.rows * columns.blocks.size());

  ChooseWords(candidates, columns.scale);
  for (Candidate& candidate : candidates) {
    if (candidate.column.type == ColumnType::kGaussian) Standardize(candidate);
  }
  if (ratings) PoolRatings(candidates);
  if (alike) StandardizeByChannel(columns.image, candidates);
  const auto is_plain = [](const Candidate& one) { return one.column == Column(); };
  if (!std::ranges::all_of(candidates, is_plain)) {
    columns.list.reserve(head.width);
    for (Candidate& candidate : candidates) columns.list.push_back(std::move(candidate.column));
  }
  if (columns.UsedCount(head.width) == 0) {
    RejectWith(
        {"NO_USABLE_COLUMN"},
        "no column can be learned from: each is an id, free text or empty; choose their types");
  }
  CheckColumns(columns, head.width);
  return columns;
}

}  // namespace rbm
