#include "client/cli/training_files.h"

#include "core/base/error.h"

namespace rbm::cli {

ReadOptions TrainingReadOptions(const Arguments& arguments) {
  ReadOptions options = arguments.read;
  options.raw_image_bytes = arguments.training.has_scale() && arguments.training.scale() != 1;
  options.verbatim = !arguments.training.label_column().empty();
  return options;
}

ReadOptions ValidationReadOptions(ReadOptions options, const TableShape& train) {
  options.expected_columns = train.columns;
  options.expected_names = train.names;
  options.zero_based = train.zero_based;
  return options;
}

ReadOptions LabelReadOptions(const Arguments& arguments, const std::string& path, size_t rows) {
  ReadOptions options{.header = false,
                      .encoding = arguments.read.encoding,
                      .expected_columns = 1,
                      .raw_image_bytes = true,
                      .verbatim = true};
  TableReader reader(path, options);
  size_t count = 0;
  std::string first;
  bool first_repeats = false;
  for (CellsView cells; (cells = reader.Read(4096)).rows() != 0;) {
    if (!cells.sparse.empty()) Reject("{}: labels are one column of text, .npy or IDX", path);
    for (size_t r = 0; r < cells.rows(); ++r) {
      const std::string key = cells.At(r, 0).Key();
      if (count++ == 0) first = key;
      first_repeats |= count > 1 && key == first;
    }
  }
  // Taking a label for a heading would give every row its neighbour's.
  options.header = count == rows + 1 && !first_repeats;
  return options;
}

v1::TableTraits TraitsOf(const Arguments& arguments, const TableShape& shape) {
  const ImageShape image = arguments.image.width != 0 ? arguments.image : shape.image;
  v1::TableTraits traits;
  traits.mutable_image()->set_height(image.height);
  traits.mutable_image()->set_width(image.width);
  traits.set_aligned(shape.aligned);
  traits.set_zero_based(shape.zero_based);
  return traits;
}

}  // namespace rbm::cli
