#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "core/table/columns.h"
#include "core/table/formats/byte_source.h"

namespace rbm {

void PrintNote(const std::string& note);

// Whatever is unset is told from the file.
struct ReadOptions {
  std::optional<char> delimiter{};
  std::optional<char> decimal_mark{};
  std::optional<bool> header{};
  std::string encoding = "UTF-8";
  // Besides the usual ones.
  std::vector<std::string> missing_words{};
  // Whether LIBSVM indices start at 0.
  std::optional<bool> zero_based{};

  // What the model expects, if there is one. The width settles whether a one-dimensional array is a
  // row or a column, and is that of LIBSVM rows. The names and categories show which lines are
  // rows.
  size_t expected_columns = 0;
  std::vector<std::string> expected_names{};
  std::unordered_set<std::string> known_categories{};
  // Otherwise the bytes of IDX images are divided by 255.
  bool raw_image_bytes = false;
  // For cells that are to be written out again: numbers keep all their digits, and row labels
  // before named columns are read too.
  bool verbatim = false;
  // Otherwise a file that holds only numbers gives them as floats, which cannot tell 1.1 from 1.10.
  bool may_have_categories = false;
  // A text file is a long table of ratings. Its cells may have :: between them, and its rows of ids
  // are never taken for totals or for column numbers.
  bool ratings = false;

  // Is told of each line that is no row, and of each guess that the reader makes.
  std::function<void(const std::string&)> on_note = PrintNote;
};

struct TableShape {
  size_t columns = 0;
  // Empty without a header.
  std::vector<std::string> names{};
  ImageShape image{};
  bool sparse = false;
  std::optional<bool> zero_based{};
  // The columns are the sites of an alignment.
  bool aligned = false;
  // Cells at the start of each line that are not read.
  size_t skipped = 0;
  // Its first rows have cells that are no numbers.
  bool has_text = false;
};

// Blocks with text end early, to hold memory and messages to about this many bytes.
inline constexpr size_t kBlockTextBytes = size_t{4} << 20;

// The rows of such a block, of at most `wanted`.
inline size_t TextRowsPerBlock(size_t columns, size_t wanted) {
  return std::clamp<size_t>(kBlockTextBytes / sizeof(std::string) / columns, 1, wanted);
}

// The part of reading that depends on the file's format.
class TableFormat {
 public:
  virtual ~TableFormat() = default;
  virtual const TableShape& shape() const = 0;
  // At most `count` rows, and none only at the end. Text formats add each row's line to `lines`.
  virtual CellsView Read(size_t count, std::vector<size_t>& lines) = 0;
};

// Streams the rows of delimited text, JSON, .npy, IDX, LIBSVM or an alignment, told apart by
// content, gzipped or not. Errors and notes begin with the path.
class TableReader {
 public:
  explicit TableReader(const std::string& path, ReadOptions options = {});

  const std::string& path() const { return path_; }
  const TableShape& shape() const { return format_->shape(); }
  double Progress() const { return source_->Progress(); }

  // Up to `count` rows, and none at the end. Valid until the next call. A file without any rows is
  // an error.
  CellsView Read(size_t count);

  // The line of a row that has been read, or 0 if the file has no lines.
  size_t LineOf(size_t row) const;
  // A model knows rows only. Where its error is about these, this names the file and the line.
  Error Located(const Error& error) const;

 private:
  std::string path_;
  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<TableFormat> format_;
  size_t rows_ = 0;

  // From `row` on, each row takes `lines_a_row` lines.
  struct Stretch {
    size_t row;
    size_t line;
    size_t lines_a_row;
  };
  void NoteLine(size_t row, size_t line);
  std::vector<Stretch> stretches_;
};

// Reads a file once to check it and count its rows, and again at each scan.
Table TableInFile(const std::string& path, const ReadOptions& options);

// For rows that are meant for a model with these columns and visible units.
ReadOptions ReadOptionsFor(ReadOptions options, const Columns& columns, size_t units);

}  // namespace rbm
