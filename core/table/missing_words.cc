#include "core/table/missing_words.h"

#include <algorithm>

#include "core/table/cell_text.h"

namespace rbm {
namespace {

bool IsCapital(char c) { return c >= 'A' && c <= 'Z'; }

bool HasShapeOf(std::string_view text, std::string_view word) {
  return std::ranges::equal(text, word, [](char own, char other) {
    return IsCapital(other) ? IsCapital(own) : own >= 'a' && own <= 'z';
  });
}

}  // namespace

void MissingWords::Add(const Cell& cell) {
  const std::string_view text = Trimmed(cell.text);
  if (text.empty()) return;
  if (cell.says_missing) {
    if (std::ranges::count(seen_, text) == 0) seen_.emplace_back(text);
    return;
  }
  ++texts_;
  for (size_t word = 0; word < kCodeLike.size(); ++word)
    of_same_shape_[word] += HasShapeOf(text, kCodeLike[word]) ? 1 : 0;
  constexpr size_t kLongestCode = 5;
  all_short_capitals_ &= text.size() <= kLongestCode && std::ranges::all_of(text, IsCapital);
  all_genotypes_ &= text.size() == 2 && text.find_first_not_of("ABCGT") == text.npos;
}

// Capitals of several lengths, such as EU and APAC, are codes too. Pairs of alleles are not.
bool MissingWords::IsAmongItsLike(size_t word) const {
  const size_t alike = of_same_shape_[word];
  return alike != 0 && !all_genotypes_ &&
         (2 * alike > texts_ || (kCodeLike[word] == "NA" && all_short_capitals_));
}

MissingWords::Verdict MissingWords::Decide(std::span<const std::string> asked,
                                           bool declared) const {
  Verdict verdict;
  const auto take = [&](std::string_view word) {
    if (std::ranges::count(verdict.values, word) == 0) verdict.values.emplace_back(word);
  };
  std::ranges::for_each(asked, take);
  if (declared) std::ranges::for_each(seen_, take);
  for (size_t word = 0; word < kCodeLike.size(); ++word) {
    // A later NA among codes must not pass for a missing cell in silence. The rarer words may.
    const bool matters = kCodeLike[word] == "NA" || std::ranges::count(seen_, kCodeLike[word]) != 0;
    if (matters && IsAmongItsLike(word)) take(kCodeLike[word]);
  }
  for (const std::string& word : seen_) {
    if (std::ranges::count(verdict.values, word) == 0) verdict.missing.push_back(word);
  }
  return verdict;
}

Cell AsValue(Cell cell, std::span<const std::string> values) {
  if (cell.says_missing && std::ranges::count(values, Trimmed(cell.text)) != 0)
    cell.says_missing = false;
  return cell;
}

}  // namespace rbm
