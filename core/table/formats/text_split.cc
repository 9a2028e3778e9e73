#include "core/table/formats/text_split.h"

#include <map>

namespace rbm {
namespace {

bool EndsInNumbers(const Split& split) {
  return !split.records.empty() && CountCells(split.records.back(), IsText) == 0;
}

bool HoldsSeveralNumbers(std::string_view cell) {
  if (!IsText(cell) || cell.find(' ') == cell.npos) return false;
  return EndsInNumbers(Split(cell, true, ' '));
}

// Whether spaces part cells too, in a file that has tabs.
bool MixesSpacesAndTabs(const Split& tabbed, std::string_view text, bool whole) {
  const bool regular = tabbed.agreeing == tabbed.records.size();
  if (regular && std::ranges::none_of(tabbed.records, [](const Record& record) {
        return CountCells(record, HoldsSeveralNumbers) != 0;
      }))
    return false;
  const Split spaced(text, whole, ' ');
  return spaced.agreeing == spaced.records.size() && spaced.width >= tabbed.width;
}

}  // namespace

Split::Split(std::string_view text, bool whole, char at) : delimiter(at) {
  RecordParser parser(delimiter);
  parser.Feed(text);
  if (whole) parser.Feed("\n");
  std::map<size_t, size_t> rows_by_width;
  // Of equally common widths the last wins, since titles come first.
  for (const Record& record : parser.records()) {
    if (IsComment(record, record.size())) continue;
    if (const size_t rows = ++rows_by_width[record.size()]; rows >= agreeing) {
      agreeing = rows;
      width = record.size();
    }
  }
  for (Record& record : parser.records())
    (IsComment(record, width) ? comments : records).push_back(std::move(record));
}

// The delimiter that most lines agree on wins. Commas and spaces also stand inside cells, so a tie
// goes to the others.
Split ChooseSplit(std::string_view text, bool whole) {
  std::optional<Split> best;
  for (const char delimiter : {'\t', ';', ',', '|'}) {
    if (text.find(delimiter) == text.npos) continue;
    Split split(text, whole, delimiter);
    if (split.width >= 2 && (!best || split.agreeing > best->agreeing)) best = std::move(split);
  }
  if (best && best->delimiter == '\t' && MixesSpacesAndTabs(*best, text, whole))
    return {text, whole, ' '};
  if (best && (best->delimiter != ',' || EndsInNumbers(*best))) return *std::move(best);
  Split spaced(text, whole, ' ');
  const bool regular =
      spaced.agreeing + 2 >= spaced.records.size() && 2 * spaced.agreeing > spaced.records.size();
  if (spaced.width >= 2 &&
      (EndsInNumbers(spaced) || (!best && regular && spaced.records[0].size() > 1)))
    return spaced;
  return best ? *std::move(best) : Split(text, whole, ',');
}

}  // namespace rbm
