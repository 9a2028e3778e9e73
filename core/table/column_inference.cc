#include "core/table/column_inference.h"

#include <memory>

#include "core/base/error.h"
#include "core/table/cell_text.h"
#include "core/table/column_survey.h"
#include "core/table/distinct_values.h"

namespace rbm {
namespace {

// With more, a text column is free text unless an option says otherwise.
constexpr size_t kMostInferredCategories = 1000;

bool NamedAsId(const std::string& name) {
  const std::string lower = LowerCase(name);
  for (const char* word : {"id", "index", "idx", "row", "rowid", "uid", "uuid", "unnamed: 0"}) {
    if (lower == word) return true;
  }
  for (const char mark : {'_', ' ', '-', '.'}) {
    if (lower.ends_with(mark + std::string("id")) || lower.starts_with(std::string("id") + mark))
      return true;
  }
  // As in customerId or PassengerID, but not PAID.
  return (name.ends_with("Id") || name.ends_with("ID")) && name.size() > 2 &&
         name[name.size() - 3] >= 'a';
}

struct Candidate {
  Column column;
  // An option names this very column, or else all of them.
  std::optional<ColumnType> asked{};
  bool asked_by_name = false;
  // Null unless the column may be categorical. Columns that share their categories share this.
  std::shared_ptr<DistinctValues> values{};
};

std::vector<Candidate> CandidatesFor(const TableHead& head, const ColumnOptions& options) {
  std::vector<Candidate> candidates(head.width);
  for (size_t c = 0; c < head.names.size(); ++c) candidates[c].column.name = head.names[c];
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

// A few codes and a word, such as 1, 2, 3 and "more", are categories. A word among measurements is
// more likely a slip.
bool MixIsCategorical(const ColumnSurvey& seen) {
  if (seen.texts() >= seen.numbers()) return true;
  return seen.whole() && seen.high() - seen.low() <= 20 && seen.texts() >= 2 &&
         20 * seen.texts() >= seen.numbers();
}

// A text column is categorical for now; its categories may yet show it to be an id.
ColumnType TypeOf(const Candidate& candidate, const ColumnSurvey& seen, const TableHead& head,
                  size_t index, float scale) {
  if (candidate.asked_by_name) return *candidate.asked;
  const std::string& name = candidate.column.name;
  if (seen.numbers() + seen.texts() == 0)
    return candidate.asked == ColumnType::kBinary ? ColumnType::kBinary : ColumnType::kIgnored;
  if (seen.texts() == 0) {
    const bool probabilities = seen.low() >= 0 && seen.high() <= scale;
    if (!probabilities && seen.whole() && (NamedAsId(name) || seen.CountsRows()))
      return ColumnType::kId;
    return candidate.asked.value_or(probabilities ? ColumnType::kBinary : ColumnType::kGaussian);
  }
  if (LowerCase(name) == "id") return ColumnType::kId;
  if (candidate.asked || MixIsCategorical(seen) || NamedAsId(name))
    return candidate.asked.value_or(ColumnType::kCategorical);
  RejectCell(
      "TEXT_AMONG_NUMBERS", seen.first_text_row(), index, head.names,
      Quote(seen.first_text()) +
          " stands in a column of numbers; correct it, make it a missing marker, or make the "
          "column categorical");
}

size_t LimitOf(const Candidate& candidate) {
  return candidate.asked ? kMaxCategories : kMostInferredCategories;
}

// What the passes over the categorical columns need.
struct Rules {
  // What stands in the cells that sparse rows do not list.
  float absent;
  bool aligned;
  const Reserve& reserve;
};

// Reads the values of the categorical columns, and keeps their text until `text_room` is used up.
void CountValues(const TableScan& scan, const Rules& rules, bool shared, size_t text_room,
                 std::vector<Candidate>& candidates) {
  const auto of_all = std::make_shared<DistinctValues>(kMaxCategories);
  std::vector<size_t> wanted;
  for (size_t c = 0; c < candidates.size(); ++c) {
    Candidate& candidate = candidates[c];
    candidate.values = nullptr;
    if (candidate.column.type != ColumnType::kCategorical) continue;
    candidate.values = shared ? of_all : std::make_shared<DistinctValues>(LimitOf(candidate));
    wanted.push_back(c);
  }
  if (wanted.empty()) return;
  size_t used = 0;
  size_t reserved = 0;
  scan([&](const CellsView& block, size_t /*first_row*/) {
    ForEachBlock(block.rows(), RowsPerBlock(block.cols()), [&](size_t first, size_t count) {
      const CellsView part = block.Slice(first, count);
      const States dense = Densify(part.sparse, rules.absent);
      const CellsView cells = part.sparse.empty() ? part : CellsView{dense.view()};
      for (size_t r = 0; r < count; ++r) {
        for (const size_t c : wanted)
          used += candidates[c].values->Add(cells.At(r, c), used < text_room);
        if (used > reserved) rules.reserve(used - std::exchange(reserved, used));
      }
    });
  });
}

ColumnType TypeByValues(const Candidate& candidate, const ColumnSurvey& seen, size_t index,
                        bool shared) {
  const size_t distinct = candidate.values->count();
  const bool too_many = distinct > LimitOf(candidate);
  if (candidate.asked_by_name && (too_many || distinct == 0)) {
    Reject("column {} cannot be categorical: it needs 1 to {} different values", index + 1,
           kMaxCategories);
  }
  const bool by_rules = !candidate.asked_by_name && !shared && seen.texts() != 0;
  const bool mostly_new = distinct > 20 && 2 * distinct > seen.numbers() + seen.texts();
  if (by_rules && !candidate.values->repeats() && distinct > 1) return ColumnType::kId;
  return too_many || (by_rules && mostly_new) ? ColumnType::kIgnored : ColumnType::kCategorical;
}

// Finds the categories of the columns that have few enough, and sets the other text columns aside.
// One pass does for a usual table. With more text than that keeps, a second reads what is needed.
void SettleCategories(const TableScan& scan, const Rules& rules, bool shared,
                      const std::vector<ColumnSurvey>& surveys,
                      std::vector<Candidate>& candidates) {
  constexpr size_t kFirstTextRoom = size_t{4} << 20;
  CountValues(scan, rules, shared, kFirstTextRoom, candidates);
  size_t categories = 0;
  size_t text_bytes = 0;
  bool has_all_text = true;
  for (size_t c = 0; c < candidates.size(); ++c) {
    Candidate& candidate = candidates[c];
    if (!candidate.values) continue;
    candidate.column.type = TypeByValues(candidate, surveys[c], c, rules.aligned);
    if (candidate.column.type != ColumnType::kCategorical) continue;
    categories += candidate.values->count();
    text_bytes += candidate.values->text_bytes();
    has_all_text &= candidate.values->has_all_text();
  }
  CheckColumnsFit(categories, text_bytes);
  // The columns' own copy, and the tables in which rows' cells are looked up.
  constexpr size_t kBytesOfCategory = 200;
  rules.reserve(kBytesOfCategory * categories + 3 * text_bytes);
  if (!has_all_text) CountValues(scan, rules, shared, SIZE_MAX, candidates);
  for (Candidate& candidate : candidates) {
    if (candidate.column.type == ColumnType::kCategorical)
      candidate.column.categories = candidate.values->Sorted();
  }
}

// Ratings share one scale, and an item may have too few to show it. Each column's statistics are
// pulled towards those of all, as by a few more rows.
void PoolRatings(const std::vector<ColumnSurvey>& surveys, std::vector<Column>& list) {
  constexpr double kPriorRows = 3;
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (size_t c = 0; c < list.size(); ++c) {
    if (list[c].type != ColumnType::kGaussian) continue;
    count += surveys[c].numbers();
    sum += surveys[c].numbers() * surveys[c].Mean();
    squares += surveys[c].numbers() *
               (std::pow(surveys[c].Mean(), 2) + std::pow(surveys[c].Deviation(), 2));
  }
  const double variance = (squares - sum * sum / count) / count;
  for (size_t c = 0; c < list.size() && variance > 0; ++c) {
    if (list[c].type != ColumnType::kGaussian) continue;
    const double own_share = surveys[c].numbers() / (surveys[c].numbers() + kPriorRows);
    list[c].mean = std::lerp(sum / count, surveys[c].Mean(), own_share);
    list[c].deviation =
        std::sqrt(std::lerp(variance, std::pow(surveys[c].Deviation(), 2), own_share));
  }
}

void GiveRatingsOneType(std::vector<Candidate>& candidates) {
  const bool any_gaussian = std::ranges::any_of(
      candidates, [](const Candidate& one) { return one.column.type == ColumnType::kGaussian; });
  for (Candidate& candidate : candidates) {
    if (candidate.asked_by_name || candidate.column.type == ColumnType::kCategorical) continue;
    candidate.column.type =
        candidate.asked.value_or(any_gaussian ? ColumnType::kGaussian : ColumnType::kBinary);
  }
}

}  // namespace

Columns InferColumns(const Table& table, const ColumnOptions& options, const Reserve& reserve) {
  const TableHead& head = table.head;
  Columns columns{.scale = options.scale.value_or(1),
                  .image = table.traits.image,
                  .absent_is_missing = options.absent_is_missing,
                  .zero_based = table.traits.zero_based,
                  .missing_markers = options.missing_markers};
  const TableScan scan = [&](const auto& visit) {
    if (columns.missing_markers.empty()) return table.scan(visit);
    table.scan([&](const CellsView& cells, size_t first_row) {
      // Sparse rows become dense here, so only a few at a time.
      ForEachBlock(cells.rows(), RowsPerBlock(cells.cols()), [&](size_t first, size_t count) {
        visit(WithoutMarked(cells.Slice(first, count), columns.absent(), columns.missing_markers)
                  .view(),
              first_row + first);
      });
    });
  };
  const bool ratings = columns.absent_is_missing && head.names.empty();
  reserve(head.width * (sizeof(Candidate) + sizeof(ColumnSurvey) + sizeof(Column)));
  std::vector<Candidate> candidates = CandidatesFor(head, options);
  std::vector<ColumnSurvey> surveys(head.width);
  size_t rows = 0;
  scan([&](const CellsView& cells, size_t first_row) {
    Survey(cells, first_row, columns.absent_is_missing, surveys);
    rows += cells.rows();
  });
  // Pixels are all features, whatever they look like.
  const bool picture = columns.image.height * columns.image.width == head.width;
  for (size_t c = 0; c < head.width; ++c) {
    surveys[c].Finish(rows);
    ColumnType& type = candidates[c].column.type;
    type = TypeOf(candidates[c], surveys[c], head, c, columns.scale);
    if (picture && !candidates[c].asked && type >= ColumnType::kId) {
      type = type == ColumnType::kId ? ColumnType::kGaussian : ColumnType::kBinary;
    }
  }
  columns.list.reserve(head.width);
  if (ratings) GiveRatingsOneType(candidates);
  SettleCategories(scan, {columns.absent(), table.traits.aligned, reserve},
                   table.traits.aligned || ratings, surveys, candidates);

  for (size_t c = 0; c < head.width; ++c) {
    Column& column = candidates[c].column;
    if (column.type == ColumnType::kGaussian) {
      column.mean = surveys[c].Mean();
      column.deviation = surveys[c].Deviation();
      // A constant column still needs a unit of length.
      if (column.deviation == 0)
        column.deviation = column.mean == 0 ? 1 : 0.01 * std::abs(column.mean);
    }
    columns.list.push_back(std::move(column));
  }
  if (ratings) PoolRatings(surveys, columns.list);
  if (columns.UsedCount(0) == 0) {
    RejectWith(
        {"NO_USABLE_COLUMN"},
        "no column can be learned from: each is an id, free text or empty; choose their types");
  }
  if (std::ranges::count(columns.list, Column{}) == static_cast<ptrdiff_t>(head.width))
    columns.list.clear();
  CheckColumns(columns, head.width);
  return columns;
}

}  // namespace rbm
