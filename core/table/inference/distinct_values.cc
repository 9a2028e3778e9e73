#include "core/table/inference/distinct_values.h"

#include <cmath>
#include <map>

namespace rbm {
namespace {

size_t HashOf(const Cell& cell) { return std::hash<std::string>()(cell.Spelling()); }

}  // namespace

size_t DistinctValues::Add(const Cell& cell, bool keep_text) {
  if (cell.missing()) return 0;
  const uint64_t hash = HashOf(cell);
  const auto place = std::ranges::lower_bound(values_, hash, {}, &Value::hash);
  if (place != values_.end() && place->hash == hash) {
    repeats_ = true;
    place->cells += place->cells < UINT32_MAX ? 1 : 0;
    return 0;
  }
  ++count_;
  const size_t room = values_.capacity();
  values_.insert(place, {hash, 1, static_cast<uint32_t>(cell.Label().size())});
  const size_t bytes = (values_.capacity() - room) * sizeof(Value) + (keep_text ? Spell(cell) : 0);
  if (values_.size() > limit_) {
    for (Value& value : values_) --value.cells;
    KeepCommonValues(1);
  }
  return bytes;
}

size_t DistinctValues::Spell(const Cell& cell) {
  constexpr size_t kBytesOfEntry = 80;
  const uint64_t hash = HashOf(cell);
  if (cell.missing() || texts_.contains(hash) ||
      !std::ranges::binary_search(values_, hash, {}, &Value::hash))
    return 0;
  return kBytesOfEntry + (texts_[hash] = cell.Label()).size();
}

size_t DistinctValues::CellsOfCommonValues(size_t fewest) const {
  size_t cells = 0;
  for (const Value& value : values_) cells += value.cells >= fewest ? value.cells : 0;
  return cells;
}

size_t DistinctValues::KeepCommonValues(size_t fewest) {
  for (const Value& value : values_) {
    if (value.cells < fewest) texts_.erase(value.hash);
  }
  std::erase_if(values_, [&](const Value& value) { return value.cells < fewest; });
  return values_.size();
}

size_t DistinctValues::text_bytes() const {
  size_t bytes = 0;
  for (const Value& value : values_) bytes += value.bytes;
  return bytes;
}

bool DistinctValues::has_all_text() const { return texts_.size() == values_.size(); }

std::vector<std::string> DistinctValues::Sorted() const {
  std::map<std::pair<double, std::string>, std::string> sorted;
  for (const auto& [hash, text] : texts_) {
    const Cell cell = ParseCell(text);
    sorted[{cell.number.value_or(INFINITY), cell.Spelling()}] = text;
  }
  std::vector<std::string> spellings;
  spellings.reserve(sorted.size());
  for (auto& [order, spelling] : sorted) spellings.push_back(std::move(spelling));
  return spellings;
}

}  // namespace rbm
