#include "proto/wire/columns.h"

namespace rbm::wire {

static_assert(static_cast<int>(ColumnType::kBinary) == v1::Column::TYPE_BINARY &&
              static_cast<int>(ColumnType::kIgnored) == v1::Column::TYPE_IGNORED);

Columns FromMessage(const v1::Columns& message) {
  Columns columns{{},
                  message.scale() == 0 ? 1 : message.scale(),
                  {message.image().height(), message.image().width()},
                  message.absent_is_missing(),
                  message.zero_based(),
                  {message.missing_markers().begin(), message.missing_markers().end()}};
  for (const v1::Column& column : message.list()) {
    const bool gaussian = column.type() == v1::Column::TYPE_GAUSSIAN;
    columns.list.push_back({column.name(),
                            column.type() == v1::Column::TYPE_UNSPECIFIED
                                ? ColumnType::kBinary
                                : static_cast<ColumnType>(column.type()),
                            {column.categories().begin(), column.categories().end()},
                            gaussian ? column.mean() : 0,
                            gaussian && column.has_deviation() ? column.deviation() : 1});
  }
  return columns;
}

v1::Columns ToMessage(const Columns& columns) {
  v1::Columns message;
  for (const Column& column : columns.list) {
    v1::Column& added = *message.add_list();
    added.set_name(column.name);
    added.set_type(static_cast<v1::Column::Type>(column.type));
    added.mutable_categories()->Add(column.categories.begin(), column.categories.end());
    if (column.type != ColumnType::kGaussian) continue;
    added.set_mean(column.mean);
    added.set_deviation(column.deviation);
  }
  message.set_scale(columns.scale);
  message.set_absent_is_missing(columns.absent_is_missing);
  message.set_zero_based(columns.zero_based);
  message.mutable_missing_markers()->Add(columns.missing_markers.begin(),
                                         columns.missing_markers.end());
  if (columns.image != ImageShape{}) {
    message.mutable_image()->set_height(columns.image.height);
    message.mutable_image()->set_width(columns.image.width);
  }
  return message;
}

}  // namespace rbm::wire
