#pragma once

// Ratings as people have them. A long table has a row for each rating: a person, an item, perhaps a
// rating, and any further columns. A wide one has a row for each person and a column for each item.

#include "core/base/sparse_rows.h"
#include "core/table/columns.h"

namespace rbm {

// Numbers the ids of people or of items, in the order in which they come. 7 and 7.0 are one id, and
// 007 is another. Every word is an id, even NA.
class Ids {
 public:
  static constexpr uint32_t kUnknown = UINT32_MAX;

  size_t size() const { return labels_.size(); }
  // Each in its first spelling.
  const std::vector<std::string>& labels() const { return labels_; }

  uint32_t Find(const Cell& id) const;
  uint32_t Add(const Cell& id);

 private:
  TextMap<uint32_t> places_;
  std::vector<std::string> labels_;
};

// Those of a model of ratings, whose columns are its items.
Ids ItemsOf(const Columns& columns);

// Whether a table that is given to a model of ratings is long.
bool IsLong(const TableHead& head, bool sparse, const Columns& columns);

// Where a long table has its person, its item and its rating.
struct RatingPlaces {
  // `names` are those that the three had in training, if they are known.
  RatingPlaces(const TableHead& head, std::span<const std::string> names);

  size_t person = 0;
  size_t item = 1;
  std::optional<size_t> rating;
};

// Collects the ratings of a table's blocks. Borrows the head, the markers and the known items.
class RatingsTable {
 public:
  // Without `known_items`, it finds the items. `names` are as for RatingPlaces.
  RatingsTable(const TableHead& head, std::span<const std::string> missing_markers,
               std::span<const std::string> names = {}, const Ids* known_items = nullptr);

  // From now on these people count, and the rows of others are passed over. Borrows them.
  void UsePeople(const Ids& people) { known_people_ = &people; }
  // Each throws at a cell that is no rating, counting rows from `first_row`.
  void AddLong(const CellsView& cells, size_t first_row);
  // A person's id is their row's number from 1, and the items are the columns in order.
  void AddWide(const CellsView& cells, size_t first_row);
  // After the last block. Throws if the ratings are text and numbers mixed.
  void Finish();

  const Ids& people() const { return known_people_ != nullptr ? *known_people_ : people_; }
  const Ids& items() const { return known_items_ != nullptr ? *known_items_ : items_; }
  // Whether there are ratings, and not times or text in their place.
  bool rated() const { return rated_; }
  // For a long table, one for each row. The item of a row that has none, or an unknown one, is
  // Ids::kUnknown, and a rating that is not given is NaN.
  const std::vector<SparseEntry>& entries() const { return entries_; }
  size_t unknown_items() const { return unknown_items_; }
  SparseRows Histories() const;

 private:
  float RatingOf(const Cell& cell, size_t row, size_t column);

  const TableHead& head_;
  std::span<const std::string> missing_markers_;
  std::span<const std::string> names_;
  const Ids* known_items_;
  const Ids* known_people_ = nullptr;
  Ids people_;
  Ids items_;
  bool wide_ = false;
  std::vector<SparseEntry> entries_;
  size_t unknown_items_ = 0;
  bool rated_ = false;
  float lowest_rating_ = INFINITY;
  // The first text among the ratings.
  struct Stray {
    std::string text;
    size_t row;
    size_t column;
  };
  std::optional<Stray> stray_;
};

}  // namespace rbm
