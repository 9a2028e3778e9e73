#include "core/table/labels.h"

#include <map>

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
                                     const std::vector<std::string>& missing_markers) {
  // Numbers come first, by value.
  std::map<std::pair<double, std::string>, std::string> spellings;
  size_t count = 0;
  ForEachLabel(scan, column, missing_markers, [&](const Cell& cell) {
    if (cell.missing()) return;
    constexpr size_t kLongest = 1000;
    if (cell.text.size() > kLongest)
      Reject("the label {} is over {} bytes long", Quote(cell.text), kLongest);
    ++count;
    spellings.try_emplace({cell.number.value_or(INFINITY), cell.Key()}, cell.Label());
    if (spellings.size() > kMaxLabels)
      Reject("there are over {} different labels; labels are classes, not measurements",
             kMaxLabels);
  });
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
  std::unordered_map<std::string, int32_t> places;
  for (const std::string& label : labels) places.emplace(ParseCell(label).Key(), places.size());
  std::vector<int32_t> encoded;
  ForEachLabel(scan, column, missing_markers, [&](const Cell& cell) {
    const auto found = cell.missing() ? places.end() : places.find(cell.Key());
    if (found == places.end() && !cell.missing())
      Reject(
          "label {} is {}, which is not among the model's; only training from scratch can add it",
          encoded.size() + 1, Quote(cell.Label()));
    encoded.push_back(cell.missing() ? kNoLabel : found->second);
  });
  return encoded;
}

}  // namespace rbm
