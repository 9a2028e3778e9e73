#include "proto/wire/columns.h"

namespace rbm::wire {

static_assert(static_cast<int>(ColumnType::kBinary) == v1::Column::TYPE_BINARY &&
              static_cast<int>(ColumnType::kDate) == v1::Column::TYPE_DATE &&
              static_cast<int>(DatePart::kHour) == v1::Dates::PART_HOUR);

namespace {

Column FromMessage(const v1::Column& message) {
  Column column{.name = message.name(),
                .categories = {message.categories().begin(), message.categories().end()},
                .pooled_values = message.pooled_values(),
                .words = {message.words().begin(), message.words().end()},
                .frame_type = message.frame_type(),
                .not_missing = {message.not_missing().begin(), message.not_missing().end()},
                .missing_words = {message.missing_words().begin(), message.missing_words().end()},
                .sign = {message.sign_before(), message.sign_after()}};
  if (message.type() != v1::Column::TYPE_UNSPECIFIED)
    column.type = static_cast<ColumnType>(message.type());
  if (column.type == ColumnType::kGaussian) {
    column.mean = message.mean();
    column.deviation = message.has_deviation() ? message.deviation() : 1;
  }
  for (const v1::Column::Level& level : message.levels())
    column.levels.list.push_back({level.low(), level.high(), level.mean(), level.count()});
  for (const v1::Column::Peak& peak : message.peaks())
    column.levels.peaks.push_back({peak.value(), peak.share()});
  if (message.has_resolution()) column.levels.resolution = message.resolution();
  column.levels.step = message.step();
  if (column.type != ColumnType::kDate) return column;
  const v1::Dates& dates = message.dates();
  column.date_style = {dates.pattern(), dates.format(), dates.utc_offset()};
  column.calendar.day_of_month = dates.day_of_month();
  for (const int part : dates.parts()) column.calendar.parts.push_back(static_cast<DatePart>(part));
  return column;
}

v1::Column ToMessage(const Column& column) {
  v1::Column message;
  message.set_name(column.name);
  message.set_type(static_cast<v1::Column::Type>(column.type));
  message.mutable_categories()->Add(column.categories.begin(), column.categories.end());
  message.mutable_words()->Add(column.words.begin(), column.words.end());
  if (column.pooled_values != 0) message.set_pooled_values(column.pooled_values);
  if (!column.frame_type.empty()) message.set_frame_type(column.frame_type);
  message.mutable_not_missing()->Add(column.not_missing.begin(), column.not_missing.end());
  message.mutable_missing_words()->Add(column.missing_words.begin(), column.missing_words.end());
  if (!column.sign.before.empty()) message.set_sign_before(column.sign.before);
  if (!column.sign.after.empty()) message.set_sign_after(column.sign.after);
  if (column.type == ColumnType::kGaussian) {
    message.set_mean(column.mean);
    message.set_deviation(column.deviation);
  }
  for (const auto& [low, high, mean, count] : column.levels.list) {
    v1::Column::Level& added = *message.add_levels();
    added.set_low(low);
    added.set_high(high);
    added.set_mean(mean);
    added.set_count(count);
  }
  for (const auto& [value, share] : column.levels.peaks) {
    v1::Column::Peak& added = *message.add_peaks();
    added.set_value(value);
    added.set_share(share);
  }
  if (!column.levels.list.empty()) {
    message.set_resolution(column.levels.resolution);
    message.set_step(column.levels.step);
  }
  if (column.type != ColumnType::kDate) return message;
  v1::Dates& dates = *message.mutable_dates();
  dates.set_pattern(column.date_style.pattern);
  dates.set_format(column.date_style.format);
  dates.set_utc_offset(column.date_style.utc_offset);
  dates.set_day_of_month(column.calendar.day_of_month);
  for (const DatePart part : column.calendar.parts)
    dates.add_parts(static_cast<v1::Dates::Part>(part));
  return message;
}

}  // namespace

ImageShape FromMessage(const v1::ImageShape& message) {
  return {message.height(), message.width(), message.has_channels() ? message.channels() : 1,
          message.channels_first()};
}

v1::ImageShape ToMessage(const ImageShape& shape) {
  v1::ImageShape message;
  message.set_height(shape.height);
  message.set_width(shape.width);
  if (shape.channels != 1) message.set_channels(shape.channels);
  if (shape.channels_first) message.set_channels_first(true);
  return message;
}

Columns FromMessage(const v1::Columns& message) {
  Columns columns{{},
                  message.scale() == 0 ? 1 : message.scale(),
                  FromMessage(message.image()),
                  message.absent_is_missing(),
                  ZeroBasedIn(message),
                  {message.missing_markers().begin(), message.missing_markers().end()}};
  for (const v1::Column& column : message.list()) columns.list.push_back(FromMessage(column));
  for (const v1::Block& block : message.blocks())
    columns.blocks.push_back({block.first(), block.size(), block.may_be_empty()});
  columns.slip_chance = message.slip_chance();
  columns.rating_columns.assign(message.rating_columns().begin(), message.rating_columns().end());
  return columns;
}

v1::Columns ToMessage(const Columns& columns) {
  v1::Columns message;
  for (const Column& column : columns.list) *message.add_list() = ToMessage(column);
  for (const auto& [first, size, may_be_empty] : columns.blocks) {
    v1::Block& added = *message.add_blocks();
    added.set_first(first);
    added.set_size(size);
    added.set_may_be_empty(may_be_empty);
  }
  if (!columns.blocks.empty()) message.set_slip_chance(columns.slip_chance);
  message.mutable_rating_columns()->Add(columns.rating_columns.begin(),
                                        columns.rating_columns.end());
  message.set_scale(columns.scale);
  message.set_absent_is_missing(columns.absent_is_missing);
  SetZeroBased(columns.zero_based, message);
  message.mutable_missing_markers()->Add(columns.missing_markers.begin(),
                                         columns.missing_markers.end());
  if (!columns.image.empty()) *message.mutable_image() = ToMessage(columns.image);
  return message;
}

}  // namespace rbm::wire
