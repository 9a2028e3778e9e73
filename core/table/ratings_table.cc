#include "core/table/ratings_table.h"

#include <unordered_set>

namespace rbm {
namespace {

std::string LabelOfId(const Cell& id) {
  const bool is_whole =
      id.number && std::abs(*id.number) < 0x1p53 && *id.number == std::floor(*id.number);
  if (is_whole && (id.text.empty() || id.text.ends_with(".0")))
    return std::to_string(static_cast<int64_t>(*id.number));
  return id.Label();
}

std::optional<size_t> PlaceOf(const TableHead& head, const std::string& name) {
  const std::string wanted = LowerCase(name);
  const auto found = std::ranges::find(head.names, wanted, LowerCase);
  return found == head.names.end() || name.empty()
             ? std::nullopt
             : std::optional<size_t>(found - head.names.begin());
}

bool IsNamedAsTime(const std::string& name) {
  const std::string lower = LowerCase(name);
  return lower == "time" || lower.find("timestamp") != lower.npos || lower == "date";
}

}  // namespace

uint32_t Ids::Find(const Cell& id) const {
  const auto found = places_.find(Normalized(LabelOfId(id)));
  return found == places_.end() ? kUnknown : found->second;
}

uint32_t Ids::Add(const Cell& id) {
  std::string label = LabelOfId(id);
  const auto [place, is_new] = places_.try_emplace(Normalized(label), labels_.size());
  if (is_new) labels_.push_back(std::move(label));
  return place->second;
}

Ids ItemsOf(const Columns& columns) {
  Ids items;
  for (const Column& column : columns.list) items.Add({{}, column.name});
  return items;
}

// A model of a few items that was trained on a long table is likelier to get another.
bool IsLong(const TableHead& head, bool sparse, const Columns& columns) {
  constexpr size_t kUsualWidth = 4;
  if (sparse) return false;
  if (head.width != columns.list.size()) return true;
  if (columns.rating_columns.empty()) return false;
  if (!head.has_real_names()) return head.width <= kUsualWidth;
  const std::unordered_set<std::string_view> names(head.names.begin(), head.names.end());
  return !std::ranges::all_of(columns.list,
                              [&](const Column& item) { return names.contains(item.name); });
}

RatingPlaces::RatingPlaces(const TableHead& head, std::span<const std::string> names) {
  if (head.width < 2)
    RejectWith({"COLUMNS_DIFFER"},
               "ratings need a column of people and then one of items, but there is only one");
  const std::optional<size_t> named_person =
      names.size() < 2 ? std::nullopt : PlaceOf(head, names[0]);
  const std::optional<size_t> named_item =
      names.size() < 2 ? std::nullopt : PlaceOf(head, names[1]);
  if (named_person && named_item) {
    person = *named_person;
    item = *named_item;
    if (names.size() > 2) rating = PlaceOf(head, names[2]);
  }
  if (!rating) rating = PlaceOf(head, "rating");
  if (!rating && head.width > 2 && (head.names.empty() || !IsNamedAsTime(head.names[2])))
    rating = 2;
  if (rating != person && rating != item) return;
  if (!named_person || !named_item) {
    Reject("the column {} must come after those of the people and the items",
           Quote(head.names.at(*rating)));
  }
  rating.reset();
}

RatingsTable::RatingsTable(const TableHead& head, std::span<const std::string> missing_markers,
                           std::span<const std::string> names, const Ids* known_items)
    : head_(head), missing_markers_(missing_markers), names_(names), known_items_(known_items) {}

float RatingsTable::RatingOf(const Cell& cell, size_t row, size_t column) {
  if (cell.missing() || (!missing_markers_.empty() && IsMarked(cell, missing_markers_))) return NAN;
  if (!cell.number) {
    if (!stray_) stray_ = {std::string(cell.text), row, column};
    return NAN;
  }
  // Times in milliseconds must pass, and a model's parameters stay below 1e15.
  constexpr double kLargest = 1e14;
  if (!(std::abs(*cell.number) <= kLargest))
    RejectCell("BAD_CELL", row, column, head_.names, cell.Key() + " is too large for a rating");
  lowest_rating_ = std::min(lowest_rating_, static_cast<float>(*cell.number));
  return static_cast<float>(*cell.number);
}

void RatingsTable::AddLong(const CellsView& cells, size_t first_row) {
  const RatingPlaces places(head_, names_);
  for (size_t r = 0; r < cells.rows(); ++r) {
    const Cell person = cells.At(r, places.person);
    const Cell item = cells.At(r, places.item);
    if (!person.number && person.text.empty())
      RejectCell("BAD_CELL", first_row + r, places.person, head_.names, "the row has no person");
    SparseEntry entry{known_people_ != nullptr ? known_people_->Find(person) : people_.Add(person),
                      Ids::kUnknown, NAN};
    if (entry.row == Ids::kUnknown) continue;
    if (item.number || !item.text.empty()) {
      entry.column = known_items_ != nullptr ? known_items_->Find(item) : items_.Add(item);
      unknown_items_ += entry.column == Ids::kUnknown ? 1 : 0;
    }
    if (places.rating)
      entry.value = RatingOf(cells.At(r, *places.rating), first_row + r, *places.rating);
    entries_.push_back(entry);
  }
}

void RatingsTable::AddWide(const CellsView& cells, size_t first_row) {
  wide_ = true;
  const size_t first_person = people_.size();
  for (size_t r = 0; r < cells.rows(); ++r)
    people_.Add({static_cast<double>(first_row + r + 1), {}});
  const auto add = [&](size_t r, size_t c, const Cell& cell) {
    const float rating = RatingOf(cell, first_row + r, c);
    if (!std::isnan(rating) && first_person + r < people().size())
      entries_.push_back(
          {static_cast<uint32_t>(first_person + r), static_cast<uint32_t>(c), rating});
  };
  cells.sparse.ForEach([&](size_t r, size_t c, float value) {
    if (!std::isnan(value)) add(r, c, {value, {}});
  });
  for (size_t r = 0; r < cells.rows() && cells.sparse.empty(); ++r) {
    for (size_t c = 0; c < cells.cols(); ++c) add(r, c, cells.At(r, c));
  }
}

void RatingsTable::Finish() {
  // Numbers from here up are times, even if they are written as 20240131.
  constexpr float kEarliestTime = 1e7F;
  rated_ = wide_ ? std::isfinite(lowest_rating_) : lowest_rating_ < kEarliestTime;
  if (stray_ && rated_) {
    RejectCell(
        "NOT_A_NUMBER", stray_->row, stray_->column, head_.names,
        Quote(stray_->text) + " is no rating; if it means no value, make it a missing marker");
  }
  if (rated_) return;
  for (SparseEntry& entry : entries_) entry.value = NAN;
}

SparseRows RatingsTable::Histories() const {
  return GroupByRow(entries_, people().size(), wide_ ? head_.width : items().size());
}

}  // namespace rbm
