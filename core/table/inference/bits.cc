#include "core/table/inference/bits.h"

#include "core/table/inference/levels.h"

namespace rbm {

BitColumns::BitColumns(const InferenceInput& input, std::vector<Candidate>& candidates)
    : input_(input), candidates_(candidates) {
  for (size_t c = 0; c < candidates.size(); ++c) {
    const Candidate& one = candidates[c];
    if (one.column.type == ColumnType::kBinary && !one.asked && one.seen.whole())
      places_.push_back(c);
  }
}

void BitColumns::Count(std::vector<InferenceInput::Visit>& visits) {
  std::vector<bool> joinable(places_.size());
  for (size_t b = 1; b < places_.size(); ++b) joinable[b] = places_[b] == places_[b - 1] + 1;
  if (std::ranges::none_of(joinable, std::identity())) return;
  constexpr size_t kBytesOfColumn = 64;
  input_.reserve(kBytesOfColumn * places_.size());
  if (places_.size() != candidates_.size()) {
    input_.reserve(sizeof(Column) * candidates_.size());
    columns_.list.assign(candidates_.size(), {.type = ColumnType::kIgnored});
    for (const size_t c : places_) columns_.list[c].type = ColumnType::kBinary;
  }
  encoder_.emplace(columns_, places_.size(), TableHead{candidates_.size()});
  finder_.emplace(joinable);
  visits.emplace_back([this](const CellsView& cells, size_t first_row) {
    finder_->Add(encoder_->Encode(cells, first_row));
  });
}

void BitColumns::FindBlocks(std::vector<InferenceInput::Visit>& visits) {
  if (!finder_) return;
  blocks_ = finder_->Finish();
  if (blocks_.empty() || !finder_->has_holes()) return;
  for (Block& block : blocks_) block.may_be_empty = false;
  visits.emplace_back([this](const CellsView& cells, size_t first_row) {
    for (const Slip& slip : FindSlips(blocks_, encoder_->Encode(cells, first_row)))
      blocks_[slip.block].may_be_empty = true;
  });
}

std::vector<Block> BitColumns::Finish() {
  const bool among_larger = std::ranges::any_of(candidates_, [](const Candidate& one) {
    return one.column.type == ColumnType::kNumeric && one.seen.high() > 1;
  });
  std::vector<bool> in_block(places_.size());
  for (const Block& block : blocks_) std::fill_n(in_block.begin() + block.first, block.size, true);
  for (size_t b = 0; b < places_.size(); ++b) {
    Candidate& one = candidates_[places_[b]];
    if (!among_larger || in_block[b] || !one.seen.Words().empty() || one.cells() == 0) continue;
    one.column.type = ColumnType::kNumeric;
    one.column.levels = LevelsOfBits(one.seen);
  }
  std::vector<size_t> first_units{0};
  for (const Candidate& one : candidates_)
    first_units.push_back(first_units.back() + one.column.units());
  for (Block& block : blocks_) block.first = first_units[places_[block.first]];
  return blocks_;
}

}  // namespace rbm
