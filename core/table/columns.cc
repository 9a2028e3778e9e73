#include "core/table/columns.h"

#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "core/base/error.h"

namespace rbm {
namespace {

bool IsUsed(const Column& column) { return column.units() != 0; }

void CheckLevels(const Column& column) {
  if (column.calendar.parts.size() > (column.type == ColumnType::kDate ? 3 : 0))
    Reject("only a date column has parts of a calendar, and at most three");
  if (column.type != ColumnType::kNumeric && column.type != ColumnType::kDate) {
    if (column.levels != NumberLevels()) Reject("only numeric and date columns have levels");
    return;
  }
  column.levels.Check();
  if (column.type != ColumnType::kDate) return;
  CheckDateStyle(column.date_style);
  // A little beyond the years of four digits.
  constexpr double kFarthestMoment = 3e11;
  if (std::max(-column.levels.list.front().low, column.levels.list.back().high) > kFarthestMoment)
    Reject("its dates are too far off");
}

void CheckWords(const Column& column) {
  if (column.words.empty()) return;
  if (column.type != ColumnType::kBinary || column.words.size() != 2 ||
      ParseCell(column.words[0]).number != 0 || ParseCell(column.words[1]).number != 1)
    Reject("only a binary column has words, one for 0 and one for 1");
}

void CheckBlocks(const Columns& columns, size_t units) {
  if (columns.blocks.empty()) return;
  std::vector<bool> is_free;
  columns.ForEachUsed(units, [&](const Column& column, size_t /*used*/, size_t unit) {
    is_free.resize(unit + column.units(), column.type == ColumnType::kBinary);
  });
  bool valid = columns.slip_chance > 0 && columns.slip_chance < 1;
  for (size_t end = 0; const auto& [first, size, may_be_empty] : columns.blocks) {
    valid = valid && first >= end && first < is_free.size() && size >= 2 &&
            size <= std::min(kMaxCategories, is_free.size() - first) &&
            std::all_of(is_free.begin() + first, is_free.begin() + first + size, std::identity());
    end = first + size;
  }
  if (!valid) {
    Reject(
        "one-hot blocks must be runs of 2 to {} binary columns, in order, with a chance of a slip "
        "between 0 and 1",
        kMaxCategories);
  }
}

void CheckColumn(const Column& column) {
  if (column.type < ColumnType::kBinary || column.type > ColumnType::kDate)
    Reject("its type is not known");
  if ((column.type == ColumnType::kCategorical) == column.categories.empty()) {
    Reject("it must have categories if it is categorical, and only then");
  }
  if (column.categories.size() > kMaxCategories)
    Reject("it is past the limit of {} categories", kMaxCategories);
  std::unordered_set<std::string> keys;
  for (const std::string& label : column.categories) {
    const Cell cell = ParseCell(label);
    if (label.empty()) Reject("empty text is a missing value, and cannot be a category");
    // Stored versions may tell apart texts that only look the same.
    if (!keys.insert(cell.number && cell.text == label ? cell.Spelling() : label).second)
      Reject("it has the category {} twice", Quote(label));
  }
  if (column.pooled_values != 0 &&
      (column.categories.size() < 2 || column.categories.back() != kPoolLabel))
    Reject("its pooled values need the category {} after the others", kPoolLabel);
  if (!std::ranges::all_of(column.not_missing, IsMissing))
    Reject("only a word such as NA or null can be declared not missing");
  if (!column.sign.empty() && SignOf(WriteWithSign(1, column.sign, 0)) != column.sign)
    Reject("its numbers can have only a currency or percent sign");
  CheckWords(column);
  CheckLevels(column);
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
    text_bytes += column.name.size() + column.frame_type.size();
    text_bytes += column.sign.before.size() + column.sign.after.size();
    for (const auto* texts :
         {&column.words, &column.categories, &column.not_missing, &column.missing_words}) {
      for (const std::string& text : *texts) text_bytes += text.size();
    }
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

size_t Column::units() const {
  switch (type) {
    case ColumnType::kBinary:
    case ColumnType::kGaussian:
      return 1;
    case ColumnType::kCategorical:
      return categories.size();
    case ColumnType::kNumeric:
    case ColumnType::kDate: {
      size_t count = levels.list.size();
      for (const DatePart part : calendar.parts) count += LevelsOf(part);
      return count;
    }
    case ColumnType::kId:
    case ColumnType::kIgnored:
      break;
  }
  return 0;
}

bool Column::needs_text() const {
  // As timestamps do, it varies only in digits that a float lacks.
  const auto is_too_fine = [](double middle, double spread) {
    return std::abs(middle) > 0x1p24 && spread < 1e-4 * std::abs(middle);
  };
  if (!sign.empty()) return true;
  if (type == ColumnType::kGaussian) return is_too_fine(mean, deviation);
  if (type == ColumnType::kNumeric)
    return levels.list.back().high > 0x1p24 && is_too_fine(levels.Mean(), levels.Deviation());
  return type == ColumnType::kDate || std::ranges::any_of(categories, [](const std::string& label) {
           return !CellOfLabel(label).text.empty();
         });
}

bool Columns::binary() const {
  return std::ranges::all_of(list, [](const Column& column) {
    return column.type == ColumnType::kBinary || !IsUsed(column);
  });
}

bool Columns::needs_text() const { return std::ranges::any_of(list, &Column::needs_text); }

bool Columns::has_words() const {
  return std::ranges::any_of(
      list, [](const Column& column) { return !column.words.empty() && column.words[1] != "1"; });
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
  CheckBlocks(columns, units);
  constexpr size_t kMostMarkers = 16;
  if (columns.missing_markers.size() > kMostMarkers)
    Reject("at most {} markers can stand for a missing cell", kMostMarkers);
  if (!std::isnormal(columns.scale) || columns.scale < 0) {
    Reject("the scale must be a positive number, not {}", columns.scale);
  }
  const ImageShape image = columns.image;
  const size_t width = columns.UsedCount(units);
  if ((image.height != 0 || image.width != 0) && !image.Holds(width)) {
    Reject("a picture of {} by {}{} does not fit rows of {} columns", image.height, image.width,
           image.channels == 1 ? "" : fmt::format(" with {} channels", image.channels), width);
  }
}

// A command may repeat the options that made the model, as long as they still describe it.
void CheckSameColumns(const ColumnOptions& options, const Columns& columns) {
  if (options.scale.value_or(columns.scale) != columns.scale)
    Reject("the model has the scale {}; only training from scratch can change that", columns.scale);
  bool same = columns.absent_is_missing || !options.absent_is_missing;
  for (const std::string& marker : options.missing_markers)
    same &= std::ranges::count(columns.missing_markers, marker) != 0;
  for (const Column& column : columns.list) {
    for (const std::string& word : options.not_missing)
      same &= column.categories.empty() || std::ranges::count(column.not_missing, word) != 0;
  }
  for (const auto& [which, type] : options.types) {
    bool found = columns.list.empty() && type == ColumnType::kBinary;
    for (size_t c = 0; c < columns.list.size(); ++c) {
      found |= columns.list[c].type == type &&
               (which == "*" || which == columns.list[c].name || which == std::to_string(c + 1));
    }
    same &= found && !(which == "*" && type == ColumnType::kBinary && !columns.blocks.empty());
  }
  if (!same) Reject("the model's columns are settled; only training from scratch can change them");
}

}  // namespace rbm
