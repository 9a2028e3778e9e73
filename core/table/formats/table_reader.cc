#include "core/table/formats/table_reader.h"

#include "core/base/error.h"
#include "core/table/formats/formats.h"

namespace rbm {
namespace {

std::unique_ptr<TableFormat> OpenFormat(ByteSource& source, const ReadOptions& options) {
  const std::string_view start = source.Peek(size_t{1} << 16);
  if (IsNpy(start)) return OpenNpy(source, options);
  if (IsIdx(start)) return OpenIdx(source, options);
  RefuseForeignFormat(start);
  if (options.delimiter) return OpenText(source, options);
  if (IsJson(start)) return OpenJson(source, options);
  if (IsAlignment(start)) return OpenAlignment(source, options);
  if (IsLibsvm(start)) return OpenLibsvm(source, options);
  return OpenText(source, options);
}

}  // namespace

void PrintNote(const std::string& note) { fmt::print(stderr, "note: {}\n", note); }

TableReader::TableReader(const std::string& path, ReadOptions options)
    : path_(path == kStandardStream ? "the standard input" : path) {
  options.on_note = [name = path_, tell = options.on_note](const std::string& note) {
    tell(name + ": " + note);
  };
  WithContext(path_, [&] {
    source_ = std::make_unique<ByteSource>(path);
    format_ = OpenFormat(*source_, options);
  });
}

CellsView TableReader::Read(size_t count) {
  return WithContext(path_, [&] {
    std::vector<size_t> lines;
    const CellsView cells = format_->Read(count, lines);
    for (size_t r = 0; r < lines.size(); ++r) NoteLine(rows_ + r, lines[r]);
    rows_ += cells.rows();
    if (rows_ == 0) Reject("the file has no rows");
    return cells;
  });
}

void TableReader::NoteLine(size_t row, size_t line) {
  // Past this, a file's irregular lines are not worth the memory.
  constexpr size_t kMostStretches = 1'000'000;
  if (stretches_.size() > kMostStretches || LineOf(row) == line) return;
  if (!stretches_.empty() && stretches_.back().row + 1 == row) {
    stretches_.back().lines_a_row = line - stretches_.back().line;
  } else {
    stretches_.push_back(stretches_.size() < kMostStretches ? Stretch{row, line, 1}
                                                            : Stretch{row, 0, 0});
  }
}

size_t TableReader::LineOf(size_t row) const {
  const auto after = std::ranges::upper_bound(stretches_, row, {}, &Stretch::row);
  if (after == stretches_.begin()) return 0;
  const Stretch& stretch = after[-1];
  return stretch.line + (row - stretch.row) * stretch.lines_a_row;
}

Error TableReader::Located(const Error& error) const {
  const auto& [reason, metadata] = error.info();
  std::string message = error.what();
  if (reason == "COLUMNS_DIFFER") return {error.kind(), path_ + ": " + message};
  if (!metadata.contains("row")) return error;
  const size_t row = std::stoul(metadata.at("row"));
  const size_t column = std::stoul(metadata.at("column"));
  const std::string place = fmt::format("row {}, column {}", row, column);
  message.erase(0, std::min(message.find(place), message.size()) + place.size());
  const size_t line = LineOf(row - 1);
  return {error.kind(),
          fmt::format("{}: {} {}, column {}{}", path_, line == 0 ? "row" : "line",
                      line == 0 ? row : line, column + shape().skipped, message),
          {reason, {{"column", metadata.at("column")}}}};
}

Table TableInFile(const std::string& path, const ReadOptions& options) {
  if (path == kStandardStream ||
      (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path)))
    Reject("{} is read several times, so it must be a plain file", path);
  const auto read_all = [](TableReader& reader, const auto& visit) {
    const size_t block = RowsPerBlock(reader.shape().sparse ? 0 : reader.shape().columns);
    size_t rows = 0;
    for (CellsView cells; (cells = reader.Read(block)).rows() != 0; rows += cells.rows())
      visit(cells, rows);
    return rows;
  };
  const auto first_pass = std::make_shared<TableReader>(path, options);
  const TableShape& shape = first_pass->shape();
  ReadOptions quiet = options;
  quiet.on_note = [](const std::string& /*note*/) {};
  return {{shape.columns, shape.names},
          read_all(*first_pass, [](const CellsView& /*cells*/, size_t /*first_row*/) {}),
          [=](const auto& visit) {
            TableReader reader(path, quiet);
            read_all(reader, visit);
          },
          {shape.image, shape.zero_based, shape.aligned},
          [first_pass](const Error& error) { return first_pass->Located(error); }};
}

ReadOptions ReadOptionsFor(ReadOptions options, const Columns& columns, size_t units) {
  options.expected_columns = columns.list.empty() ? units : columns.list.size();
  options.expected_names = columns.UsedNames();
  if (options.ratings) {
    // Only a wide table has the items for its columns.
    for (const Column& item : columns.list) options.known_categories.insert(item.name);
    options.expected_names = columns.rating_columns;
    std::erase(options.expected_names, "");
  }
  for (const Column& column : columns.list)
    options.known_categories.insert(column.categories.begin(), column.categories.end());
  options.may_have_categories = !options.known_categories.empty();
  if (!options.zero_based) options.zero_based = columns.zero_based;
  // The model will divide by its scale, and must not divide twice.
  options.raw_image_bytes = columns.scale != 1;
  return options;
}

}  // namespace rbm
