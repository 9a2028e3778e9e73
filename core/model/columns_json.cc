#include "core/model/columns_json.h"

#include "core/base/error.h"
#include "core/base/json_counts.h"

namespace rbm {
namespace {

using nlohmann::json;

json ToJson(const Column& column) {
  json entry{{"name", column.name},
             {"type", kColumnTypeNames.at(static_cast<size_t>(column.type))}};
  if (column.type == ColumnType::kCategorical) entry["categories"] = column.categories;
  if (column.type == ColumnType::kGaussian)
    entry.update({{"mean", column.mean}, {"deviation", column.deviation}});
  if (column.pooled_values != 0) entry["pooled_values"] = column.pooled_values;
  if (!column.words.empty()) entry["words"] = column.words;
  if (!column.frame_type.empty()) entry["frame_type"] = column.frame_type;
  if (!column.not_missing.empty()) entry["not_missing"] = column.not_missing;
  if (!column.missing_words.empty()) entry["missing_words"] = column.missing_words;
  if (!column.sign.before.empty()) entry["sign_before"] = column.sign.before;
  if (!column.sign.after.empty()) entry["sign_after"] = column.sign.after;
  for (const auto& [low, high, mean, count] : column.levels.list)
    entry["levels"].push_back({low, high, mean, count});
  for (const auto& [value, share] : column.levels.peaks) entry["peaks"].push_back({value, share});
  if (!column.levels.list.empty())
    entry.update({{"resolution", column.levels.resolution}, {"step", column.levels.step}});
  if (column.type == ColumnType::kDate) {
    entry["date"] = {{"pattern", column.date_style.pattern},
                     {"format", column.date_style.format},
                     {"utc_offset", column.date_style.utc_offset},
                     {"parts", column.calendar.parts},
                     {"day_of_month", column.calendar.day_of_month}};
  }
  return entry;
}

// The library would turn any other number into a whole one, even if that is undefined.
int64_t Whole(const json& value) {
  if (!value.is_number_integer()) Reject("the file's columns have a count that is no whole number");
  return value;
}

Column ColumnFromJson(const json& entry) {
  const std::string type = entry.at("type");
  const auto* const found = std::ranges::find(kColumnTypeNames, type);
  if (type.empty() || found == kColumnTypeNames.end())
    Reject("the file has the unknown type {}", Quote(type));
  Column column{.name = entry.at("name"),
                .type = static_cast<ColumnType>(found - kColumnTypeNames.begin()),
                .words = entry.value("words", std::vector<std::string>()),
                .frame_type = entry.value("frame_type", ""),
                .not_missing = entry.value("not_missing", std::vector<std::string>()),
                .missing_words = entry.value("missing_words", std::vector<std::string>()),
                .sign = {entry.value("sign_before", ""), entry.value("sign_after", "")}};
  if (column.type == ColumnType::kCategorical) {
    entry.at("categories").get_to(column.categories);
    column.pooled_values = Whole(entry.value("pooled_values", json(0)));
  }
  if (column.type == ColumnType::kGaussian) {
    column.mean = entry.at("mean");
    column.deviation = entry.at("deviation");
  }
  if (column.type == ColumnType::kNumeric || column.type == ColumnType::kDate) {
    column.levels = {{}, entry.at("resolution"), entry.at("step")};
    for (const json& peak : entry.value("peaks", json::array()))
      column.levels.peaks.push_back({peak.at(0), peak.at(1)});
    for (const json& level : entry.at("levels"))
      column.levels.list.push_back(
          {level.at(0), level.at(1), level.at(2), static_cast<uint64_t>(Whole(level.at(3)))});
  }
  if (column.type == ColumnType::kDate) {
    const json& date = entry.at("date");
    column.date_style = {date.at("pattern"), date.at("format"),
                         static_cast<int32_t>(Whole(date.at("utc_offset")))};
    column.calendar.day_of_month = Whole(date.at("day_of_month"));
    for (const json& part : date.at("parts"))
      column.calendar.parts.push_back(static_cast<DatePart>(Whole(part)));
  }
  return column;
}

}  // namespace

json ToJson(const Columns& columns) {
  json described{{"list", json::array()},
                 {"scale", columns.scale},
                 {"image", {columns.image.height, columns.image.width}},
                 {"absent_is_missing", columns.absent_is_missing},
                 {"zero_based", columns.zero_based ? json(*columns.zero_based) : json()},
                 {"missing_markers", columns.missing_markers}};
  if (columns.image.channels != 1) described["channels"] = columns.image.channels;
  if (columns.image.channels_first) described["channels_first"] = true;
  for (const Column& column : columns.list) described["list"].push_back(ToJson(column));
  for (const auto& [first, size, may_be_empty] : columns.blocks)
    described["blocks"].push_back({first, size, may_be_empty});
  if (!columns.blocks.empty()) described["slip_chance"] = columns.slip_chance;
  if (!columns.rating_columns.empty()) described["rating_columns"] = columns.rating_columns;
  return described;
}

Columns ColumnsFromJson(const json& described) {
  const auto [height, width] = TwoCountsAt(described, "image");
  Columns columns{.scale = described.at("scale"),
                  .image = {height, width, described.value("channels", size_t{1}),
                            described.value("channels_first", false)},
                  .absent_is_missing = described.at("absent_is_missing"),
                  .missing_markers = described.at("missing_markers"),
                  .slip_chance = described.value("slip_chance", 0.0F),
                  .rating_columns = described.value("rating_columns", std::vector<std::string>())};
  if (const json& base = described.at("zero_based"); !base.is_null())
    columns.zero_based = base.get<bool>();
  for (const json& entry : described.at("list")) columns.list.push_back(ColumnFromJson(entry));
  if (!described.contains("blocks")) return columns;
  for (const json& block : described.at("blocks")) {
    columns.blocks.push_back({static_cast<size_t>(Whole(block.at(0))),
                              static_cast<size_t>(Whole(block.at(1))), block.at(2)});
  }
  return columns;
}

}  // namespace rbm
