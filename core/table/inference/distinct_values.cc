#include "core/table/inference/distinct_values.h"

#include <cmath>
#include <map>

namespace rbm {
namespace {

size_t HashOf(const Cell& cell) {
  return cell.number ? std::hash<std::string>()(cell.Spelling())
                     : std::hash<std::string_view>()(cell.text);
}

}  // namespace

size_t DistinctValues::Add(const Cell& cell, bool keep_text) {
  if (cell.missing()) return 0;
  const auto [at, is_new] = values_.try_emplace(HashOf(cell));
  Value& value = at->second;
  ++value.cells;
  repeats_ |= !is_new;
  if (!is_new) return 0;
  ++count_;
  value.bytes = cell.Label().size();
  if (keep_text) value.text = cell.Label();
  constexpr size_t kBytesOfEntry = 96;
  const size_t bytes = value.text.size() + (values_.size() > most_held_ ? kBytesOfEntry : 0);
  most_held_ = std::max(most_held_, values_.size());
  if (values_.size() > limit_) {
    for (auto& entry : values_) --entry.second.cells;
    KeepCommonValues(1);
  }
  return bytes;
}

size_t DistinctValues::Spell(const Cell& cell) {
  const auto found = cell.missing() ? values_.end() : values_.find(HashOf(cell));
  if (found == values_.end() || !found->second.text.empty()) return 0;
  return (found->second.text = cell.Label()).size();
}

size_t DistinctValues::CellsOfCommonValues(size_t fewest) const {
  size_t cells = 0;
  for (const auto& [hash, value] : values_) cells += value.cells >= fewest ? value.cells : 0;
  return cells;
}

size_t DistinctValues::KeepCommonValues(size_t fewest) {
  std::erase_if(values_, [&](const auto& entry) { return entry.second.cells < fewest; });
  return values_.size();
}

size_t DistinctValues::text_bytes() const {
  size_t bytes = 0;
  for (const auto& [hash, value] : values_) bytes += value.bytes;
  return bytes;
}

bool DistinctValues::has_all_text() const {
  return std::ranges::none_of(values_, [](const auto& entry) { return entry.second.text.empty(); });
}

std::vector<std::string> DistinctValues::Sorted() const {
  std::map<std::pair<double, std::string>, std::string> sorted;
  for (const auto& [hash, value] : values_) {
    const Cell cell = ParseCell(value.text);
    sorted[{cell.number.value_or(INFINITY), cell.Spelling()}] = value.text;
  }
  std::vector<std::string> spellings;
  spellings.reserve(sorted.size());
  for (auto& [order, spelling] : sorted) spellings.push_back(std::move(spelling));
  return spellings;
}

}  // namespace rbm
