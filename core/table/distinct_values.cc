#include "core/table/distinct_values.h"

#include <cmath>
#include <map>

namespace rbm {

size_t DistinctValues::Add(const Cell& cell, bool keep_text) {
  if (cell.missing() || (count_ > limit_ && repeats_)) return 0;
  const size_t hash =
      cell.number ? std::hash<std::string>()(cell.Key()) : std::hash<std::string_view>()(cell.text);
  const auto place = std::ranges::lower_bound(hashes_, hash);
  if (place != hashes_.end() && *place == hash) {
    repeats_ = true;
    return 0;
  }
  if (count_ > limit_) return 0;
  hashes_.insert(place, hash);
  ++count_;
  std::string spelling = cell.Label();
  text_bytes_ += spelling.size();
  // A vector holds up to twice what it uses.
  const size_t bytes =
      2 * sizeof(hash) + (keep_text ? 2 * sizeof(std::string) + spelling.size() : 0);
  if (keep_text) spellings_.push_back(std::move(spelling));
  return bytes;
}

std::vector<std::string> DistinctValues::Sorted() const {
  std::map<std::pair<double, std::string>, std::string> sorted;
  for (const std::string& spelling : spellings_) {
    const Cell cell = ParseCell(spelling);
    sorted[{cell.number.value_or(INFINITY), cell.Key()}] = spelling;
  }
  std::vector<std::string> spellings;
  spellings.reserve(sorted.size());
  for (auto& [order, spelling] : sorted) spellings.push_back(std::move(spelling));
  return spellings;
}

}  // namespace rbm
