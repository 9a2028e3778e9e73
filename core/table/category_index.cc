#include "core/table/category_index.h"

namespace rbm {

CategoryIndex::CategoryIndex(std::span<const std::string> categories) {
  for (size_t k = 0; k < categories.size(); ++k) places_.emplace(categories[k], k);
  std::unordered_map<std::string, size_t> by_number;
  for (size_t k = 0; k < categories.size(); ++k) {
    const Cell cell = ParseCell(categories[k]);
    places_.emplace(cell.Spelling(), k);
    if (cell.number && !by_number.emplace(cell.Key(), k).second) by_number[cell.Key()] = SIZE_MAX;
  }
  for (const auto& [key, place] : by_number) {
    if (place != SIZE_MAX) places_.emplace(key, place);
  }
  places_.erase("");
}

std::optional<size_t> CategoryIndex::PlaceOf(std::string_view text) const {
  const auto found = places_.find(text);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<size_t> CategoryIndex::Find(const Cell& cell) const {
  std::optional<size_t> place = PlaceOf(cell.text);
  if (!place) place = PlaceOf(cell.Spelling());
  if (!place && cell.number) place = PlaceOf(cell.Key());
  return place;
}

}  // namespace rbm
