#include "client/cli/training_files.h"

#include <unordered_map>

#include "core/base/error.h"
#include "proto/wire/columns.h"

namespace rbm::cli {

ReadOptions TrainingReadOptions(const Arguments& arguments) {
  ReadOptions options = arguments.read;
  options.raw_image_bytes = arguments.training.has_scale() && arguments.training.scale() != 1;
  options.ratings = arguments.training.kind() == v1::MODEL_KIND_RATINGS;
  options.verbatim = !arguments.training.label_column().empty() || options.ratings;
  options.may_have_categories =
      std::ranges::count(arguments.training.column_types(), v1::Column::TYPE_CATEGORICAL,
                         &v1::ColumnChoice::type) != 0;
  return options;
}

ReadOptions ValidationReadOptions(ReadOptions options, const TableShape& train) {
  options.expected_columns = train.columns;
  options.expected_names = train.names;
  options.may_have_categories |= train.has_text;
  if (train.zero_based) options.zero_based = train.zero_based;
  return options;
}

// Any doubt is refused: a line too many or too few would give rows their neighbours' labels.
Cells ReadLabels(const Arguments& arguments, const std::string& path, size_t rows) {
  TableReader reader(path, {.delimiter = arguments.read.delimiter == ';' ? ';' : ',',
                            .decimal_mark = '.',
                            .header = false,
                            .encoding = arguments.read.encoding,
                            .expected_columns = 1,
                            .raw_image_bytes = true,
                            .verbatim = true});
  if (reader.shape().columns != 1) {
    Reject("{}: the labels have {} columns; give one label a row, or pass --label-column", path,
           reader.shape().columns);
  }
  std::vector<std::string> labels;
  std::unordered_map<std::string, size_t> counts;
  for (CellsView cells; labels.size() <= rows + 1 && (cells = reader.Read(4096)).rows() != 0;) {
    for (size_t r = 0; r < cells.rows(); ++r) ++counts[labels.emplace_back(cells.At(r, 0).Label())];
  }
  const bool is_text = reader.LineOf(0) != 0;
  const bool may_be_heading = is_text && counts[labels[0]] == 1;
  const auto fits = [&](size_t count) {
    return count == rows || (count == rows + 1 && may_be_heading);
  };
  // A blank line is a missing label, if the count then comes out right.
  if (const size_t lines = reader.LineOf(labels.size() - 1); lines > labels.size() && fits(lines)) {
    std::vector<std::string> spaced(lines);
    for (size_t r = 0; r < labels.size(); ++r)
      spaced.at(reader.LineOf(r) - 1) = std::move(labels[r]);
    labels = std::move(spaced);
  }
  if (!fits(labels.size())) {
    Reject(
        "{}: there are {} labels for {} rows{}", path,
        labels.size() > rows + 1 ? fmt::format("over {}", rows + 1) : std::to_string(labels.size()),
        rows,
        labels.size() == rows + 1 ? "; if the first is a heading, remove it"
                                  : "; leave the line of a missing one blank");
  }
  const auto occurs_once = [](const auto& label) { return label.second == 1; };
  if (labels.size() == rows && may_be_heading && rows >= 20 &&
      std::ranges::count_if(counts, occurs_once) == 1) {
    Reject(
        "{}: the first label, {}, occurs nowhere else; if it is a heading, a label is lacking, and "
        "if not, put a heading above it",
        path, Quote(labels[0]));
  }
  Cells cells(rows, 1);
  for (size_t r = 0; r < rows; ++r) cells.Set(r, 0, {{}, labels[labels.size() - rows + r]});
  return cells;
}

v1::TableTraits TraitsOf(const Arguments& arguments, const TableShape& shape) {
  const ImageShape image = arguments.image.width != 0 ? arguments.image : shape.image;
  v1::TableTraits traits;
  *traits.mutable_image() = wire::ToMessage(image);
  traits.set_aligned(shape.aligned);
  wire::SetZeroBased(shape.zero_based, traits);
  return traits;
}

}  // namespace rbm::cli
