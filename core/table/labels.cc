#include "core/table/labels.h"

#include <map>

#include "core/table/missing_words.h"

namespace rbm {
namespace {

template <typename Visit>
void ForEachLabel(const TableScan& scan, size_t column, const std::vector<std::string>& markers,
                  Visit visit) {
  scan([&](const CellsView& block, size_t /*first_row*/) {
    ForEachBlock(block.rows(), RowsPerBlock(block.cols()), [&](size_t first, size_t count) {
      const CellsView part = block.Slice(first, count);
      const States dense = Densify(part.sparse, 0);
      const CellsView cells = part.sparse.empty() ? part : CellsView{dense.view()};
      for (size_t r = 0; r < count; ++r) {
        const Cell cell = cells.At(r, column);
        visit(IsMarked(cell, markers) ? Cell{} : cell);
      }
    });
  });
}

}  // namespace

std::vector<std::string> InferLabels(const TableScan& scan, size_t column,
                                     const std::vector<std::string>& missing_markers,
                                     const std::vector<std::string>& not_missing, bool declared) {
  // Numbers come first, by value.
  std::map<std::pair<double, std::string>, std::string> spellings;
  size_t count = 0;
  MissingWords words;
  ForEachLabel(scan, column, missing_markers, [&](const Cell& cell) {
    if (!cell.number) words.Add(cell);
    if (!cell.number && cell.text.empty()) return;
    constexpr size_t kLongest = 1000;
    if (cell.text.size() > kLongest)
      Reject("the label {} is over {} bytes long", Quote(cell.text), kLongest);
    count += cell.missing() ? 0 : 1;
    spellings.try_emplace({cell.number.value_or(INFINITY), cell.Spelling()}, cell.Label());
    if (spellings.size() > kMaxLabels)
      Reject("there are over {} different labels; labels are classes, not measurements",
             kMaxLabels);
  });
  for (const std::string& word : words.Decide(not_missing, declared).missing)
    spellings.erase({INFINITY, word});
  if (spellings.size() < 2) Reject("the labels must have at least two different values");
  if (spellings.size() > 20 && 2 * spellings.size() > count) {
    Reject("{} of the {} labels differ; labels are classes, not measurements or ids",
           spellings.size(), count);
  }
  std::vector<std::string> labels;
  labels.reserve(spellings.size());
  for (auto& [order, label] : spellings) labels.push_back(std::move(label));
  return labels;
}

std::vector<int32_t> EncodeLabels(const TableScan& scan, size_t column,
                                  const std::vector<std::string>& labels,
                                  const std::vector<std::string>& missing_markers) {
  const CategoryIndex places(labels);
  std::vector<int32_t> encoded;
  ForEachLabel(scan, column, missing_markers, [&](const Cell& cell) {
    const std::optional<size_t> place = places.Find(cell);
    if (!place && !cell.missing())
      Reject(
          "label {} is {}, which is not among the model's; only training from scratch can add it",
          encoded.size() + 1, Quote(cell.Label()));
    encoded.push_back(place ? static_cast<int32_t>(*place) : kNoLabel);
  });
  return encoded;
}

}  // namespace rbm
