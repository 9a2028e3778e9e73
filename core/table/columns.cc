#include "core/table/columns.h"

#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "core/base/error.h"

namespace rbm {
namespace {

bool IsUsed(const Column& column) { return column.units() != 0; }

// A label that is a plain number comes back as that number.
Cell CellOf(const std::string& label) {
  const Cell cell = ParseCell(label);
  const bool plain =
      cell.number && cell.Key() == label && static_cast<float>(*cell.number) == *cell.number;
  return plain ? Cell{cell.number, {}} : cell;
}

// As timestamps do, it varies only in digits that a float lacks.
bool IsTooFineForFloats(const Column& column) {
  return column.type == ColumnType::kGaussian && std::abs(column.mean) > 0x1p24 &&
         column.deviation < 1e-4 * std::abs(column.mean);
}

void CheckColumn(const Column& column) {
  if (column.type < ColumnType::kBinary || column.type > ColumnType::kIgnored)
    Reject("its type is not known");
  if ((column.type == ColumnType::kCategorical) == column.categories.empty()) {
    Reject("it must have categories if it is categorical, and only then");
  }
  if (column.categories.size() > kMaxCategories)
    Reject("it is past the limit of {} categories", kMaxCategories);
  std::unordered_set<std::string> keys;
  for (const std::string& label : column.categories) {
    const Cell cell = ParseCell(label);
    if (cell.missing())
      Reject("{} stands for a missing value, and cannot be a category", Quote(label));
    if (!keys.insert(cell.Key()).second) Reject("it has the category {} twice", Quote(label));
  }
  if (!std::isfinite(column.mean) || !std::isnormal(column.deviation) || column.deviation < 0) {
    Reject("its mean must be finite and its deviation positive");
  }
}

void CheckList(const std::vector<Column>& list) {
  size_t text_bytes = 0;
  size_t units = 0;
  std::unordered_map<std::string_view, size_t> places;
  for (size_t c = 0; c < list.size(); ++c) {
    const Column& column = list[c];
    if (column.name.empty() != list[0].name.empty())
      Reject("either all columns have names or none has");
    if (const auto [earlier, is_new] = places.emplace(column.name, c);
        !is_new && !column.name.empty()) {
      Reject("columns {} and {} are both called {}; rename one", earlier->second + 1, c + 1,
             Quote(column.name));
    }
    WithContext(fmt::format("column {}", c + 1), [&] { CheckColumn(column); });
    units += column.units();
    text_bytes += column.name.size();
    for (const std::string& label : column.categories) text_bytes += label.size();
  }
  CheckColumnsFit(units, text_bytes);
}

}  // namespace

void CheckColumnsFit(size_t units, size_t text_bytes) {
  constexpr size_t kMaxTextBytes = size_t{16} << 20;
  if (units > kMaxColumns)
    Reject("a layer has 1 to {} units, and the columns need more", kMaxColumns);
  if (text_bytes > kMaxTextBytes) {
    Reject("the columns' names and categories are past the limit of {} MiB in all",
           kMaxTextBytes >> 20);
  }
}

bool Columns::binary() const {
  return std::ranges::all_of(list, [](const Column& column) {
    return column.type == ColumnType::kBinary || !IsUsed(column);
  });
}

bool Columns::has_labels() const {
  return std::ranges::any_of(list, [](const Column& column) {
    return IsTooFineForFloats(column) ||
           std::ranges::any_of(column.categories, [](const std::string& label) {
             return !CellOf(label).text.empty();
           });
  });
}

std::vector<Column> Columns::Used(size_t units) const {
  std::vector<Column> used(list.empty() ? units : 0);
  std::ranges::copy_if(list, std::back_inserter(used), IsUsed);
  return used;
}

size_t Columns::UsedCount(size_t units) const {
  return list.empty() ? units : std::ranges::count_if(list, IsUsed);
}

std::vector<std::string> Columns::UsedNames() const {
  std::vector<std::string> names;
  for (const Column& column : list) {
    if (IsUsed(column) && named()) names.push_back(column.name);
  }
  return names;
}

void CheckColumns(const Columns& columns, size_t units) {
  CheckList(columns.list);
  if (columns.list.empty()) CheckColumnsFit(units, 0);
  constexpr size_t kMostMarkers = 16;
  if (columns.missing_markers.size() > kMostMarkers)
    Reject("at most {} markers can stand for a missing cell", kMostMarkers);
  if (!std::isnormal(columns.scale) || columns.scale < 0) {
    Reject("the scale must be a positive number, not {}", columns.scale);
  }
  const ImageShape image = columns.image;
  const size_t width = columns.UsedCount(units);
  if (image != ImageShape{} &&
      (image.height > width || image.width > width || image.height * image.width != width)) {
    Reject("a picture of {} by {} does not fit rows of {} columns", image.height, image.width,
           width);
  }
}

// A command may repeat the options that made the model, as long as they still describe it.
void CheckSameColumns(const ColumnOptions& options, const Columns& columns) {
  if (options.scale.value_or(columns.scale) != columns.scale)
    Reject("the model has the scale {}; only training from scratch can change that", columns.scale);
  bool same = columns.absent_is_missing || !options.absent_is_missing;
  for (const std::string& marker : options.missing_markers)
    same &= std::ranges::count(columns.missing_markers, marker) != 0;
  for (const auto& [which, type] : options.types) {
    bool found = columns.list.empty() && type == ColumnType::kBinary;
    for (size_t c = 0; c < columns.list.size(); ++c) {
      found |= columns.list[c].type == type &&
               (which == "*" || which == columns.list[c].name || which == std::to_string(c + 1));
    }
    same &= found;
  }
  if (!same) Reject("the model's columns are settled; only training from scratch can change them");
}

Cells DecodeRows(const Columns& columns, RowsView units) {
  const Matrix values = ToMatrix(units);
  Cells cells(values.rows(), columns.UsedCount(values.cols()));
  const Column binary;
  size_t unit = 0;
  for (size_t listed = 0, c = 0; c < cells.cols(); ++listed) {
    const Column& column = columns.list.empty() ? binary : columns.list[listed];
    if (!IsUsed(column)) continue;
    for (size_t r = 0; r < values.rows(); ++r) {
      const std::span<const float> own = values.row(r).subspan(unit, column.units());
      if (column.type == ColumnType::kCategorical) {
        cells.Set(r, c, CellOf(column.categories[std::ranges::max_element(own) - own.begin()]));
      } else if (IsTooFineForFloats(column) && !std::isnan(own[0])) {
        const double value = column.mean + column.deviation * own[0];
        cells.Set(r, c, {value, fmt::format("{:.0f}", value)});
      } else {
        const bool gaussian = column.type == ColumnType::kGaussian;
        cells.Set(
            r, c,
            {gaussian ? column.mean + column.deviation * own[0] : own[0] * columns.scale, {}});
      }
    }
    unit += column.units();
    ++c;
  }
  return cells;
}

double LogDeviations(const Columns& columns, RowsView units, size_t row) {
  double sum = 0;
  size_t unit = 0;
  for (const Column& column : columns.list) {
    if (column.type == ColumnType::kGaussian && !std::isnan(units.At(row, unit)))
      sum += std::log(column.deviation);
    unit += column.units();
  }
  return sum;
}

}  // namespace rbm
