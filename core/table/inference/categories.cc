#include "core/table/inference/categories.h"

#include "core/base/error.h"
#include "core/table/inference/type_rules.h"

namespace rbm {
namespace {

// A column with more values has its rare ones pooled.
constexpr size_t kMostUnpooled = 20;
// A value is common in so many rows, and in this share of them, which bounds the categories.
constexpr size_t kFewestCells = 5;
constexpr size_t kMostInferredCategories = 1000;
// Where most rows have rare values, as with names and addresses, a value that a few rows share is
// still one person's, and must not stand in a model.
constexpr size_t kFewestCellsAmongRare = 10;
// Enough to count every common value to within a quarter.
constexpr size_t kCountedValues = 4 * kMostInferredCategories;
// A table of thousands of columns counts fewer in each.
constexpr size_t kCountedInAll = size_t{1} << 21;
constexpr size_t kFirstTextRoom = size_t{4} << 20;

}  // namespace

CategoryFinder::CategoryFinder(const InferenceInput& input, std::vector<Candidate>& candidates,
                               bool shared)
    : input_(input), candidates_(candidates), shared_(shared) {
  const auto of_all = std::make_shared<DistinctValues>(kMaxCategories);
  for (size_t c = 0; c < candidates.size(); ++c) {
    if (candidates[c].column.type != ColumnType::kCategorical) continue;
    const size_t limit = candidates[c].asked ? kMaxCategories
                                             : std::clamp(kCountedInAll / candidates.size(),
                                                          kMostInferredCategories, kCountedValues);
    tallies_.push_back({c, shared ? of_all : std::make_shared<DistinctValues>(limit)});
  }
}

template <typename Take>
InferenceInput::Visit CategoryFinder::ForEachCell(Take take) {
  return [this, take](const CellsView& cells, size_t /*first_row*/) {
    for (size_t r = 0; r < cells.rows(); ++r) {
      for (const Tally& tally : tallies_) {
        used_bytes_ += take(*tally.values, AsValue(cells.At(r, tally.column),
                                                   candidates_[tally.column].column.not_missing));
      }
      if (used_bytes_ > reserved_bytes_)
        input_.reserve(used_bytes_ - std::exchange(reserved_bytes_, used_bytes_));
    }
  };
}

void CategoryFinder::Count(std::vector<InferenceInput::Visit>& visits) {
  if (tallies_.empty()) return;
  visits.push_back(ForEachCell([this](DistinctValues& values, const Cell& cell) {
    return values.Add(cell, used_bytes_ < kFirstTextRoom);
  }));
}

size_t CategoryFinder::Settle(const Tally& tally) {
  Candidate& candidate = candidates_[tally.column];
  Column& column = candidate.column;
  DistinctValues& values = *tally.values;
  const size_t distinct = values.count();
  const auto set_aside = [&](ColumnType type) {
    column = {.name = column.name, .type = type, .frame_type = column.frame_type};
    return 0;
  };
  if (candidate.asked_by_name && (distinct > kMaxCategories || distinct == 0)) {
    Reject("column {} cannot be categorical: it needs 1 to {} different values", tally.column + 1,
           kMaxCategories);
  }
  if (candidate.asked_by_name || shared_ || (candidate.asked && candidate.seen.texts() == 0))
    return distinct > kMaxCategories ? set_aside(ColumnType::kIgnored) : distinct;

  const bool named_as_id = NamedAsId(column.name);
  const bool mostly_new = 2 * distinct > candidate.cells();
  if ((!values.repeats() && distinct > 1) ||
      (mostly_new && named_as_id && candidate.seen.texts() == 0))
    return set_aside(ColumnType::kId);
  if (distinct <= kMostUnpooled) return distinct;

  size_t fewest = std::max(kFewestCells, candidate.cells() / kMostInferredCategories);
  if (2 * values.CellsOfCommonValues(kFewestCellsAmongRare) < candidate.cells() &&
      values.CellsOfCommonValues(fewest) < candidate.cells())
    fewest = std::max(fewest, kFewestCellsAmongRare);
  const size_t common = values.KeepCommonValues(fewest);
  if (common == 0) return set_aside(named_as_id ? ColumnType::kId : ColumnType::kIgnored);
  column.pooled_values = distinct - common;
  return common + (column.pooled_values == 0 ? 0 : 1);
}

void CategoryFinder::Choose(std::vector<InferenceInput::Visit>& visits) {
  size_t categories = 0;
  for (const Tally& tally : tallies_) categories += Settle(tally);
  std::erase_if(tallies_, [&](const Tally& tally) {
    return candidates_[tally.column].column.type != ColumnType::kCategorical;
  });
  size_t text_bytes = 0;
  bool has_all_text = true;
  CheckColumnsFit(categories, 0);
  for (const Tally& tally : tallies_) {
    text_bytes += tally.values->text_bytes();
    has_all_text &= tally.values->has_all_text();
  }
  CheckColumnsFit(categories, text_bytes);
  // The columns' own copy, and the tables in which rows' cells are looked up.
  constexpr size_t kBytesOfCategory = 200;
  input_.reserve(kBytesOfCategory * categories + 3 * text_bytes);
  if (has_all_text) return;
  visits.push_back(
      ForEachCell([](DistinctValues& values, const Cell& cell) { return values.Spell(cell); }));
}

void CategoryFinder::Finish() {
  for (const Tally& tally : tallies_) {
    Column& column = candidates_[tally.column].column;
    column.categories = tally.values->Sorted();
    if (column.pooled_values == 0) continue;
    // A table of samples has the pool's label as a value.
    std::erase(column.categories, kPoolLabel);
    if (column.categories.empty()) {
      column = {.name = column.name, .type = ColumnType::kIgnored};
    } else {
      column.categories.emplace_back(kPoolLabel);
    }
  }
}

}  // namespace rbm
