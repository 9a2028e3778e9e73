#include "core/io/table_reader.h"

#include "core/base/error.h"
#include "core/io/formats.h"

namespace rbm {
namespace {

std::unique_ptr<TableFormat> OpenFormat(const std::string& path, ByteSource& source,
                                        const ReadOptions& options) {
  const std::string_view start = source.Peek(size_t{1} << 16);
  if (IsNpy(start)) return OpenNpy(source, options);
  if (IsIdx(start)) return OpenIdx(source, options);
  if (start.starts_with("PK\3\4")) {
    Reject("this is a zip archive, such as .xlsx or .npz; save the table as CSV or .npy");
  }
  if (!options.delimiter && IsFasta(start)) return OpenFasta(source, options);
  if (!options.delimiter && IsLibsvm(start)) return OpenLibsvm(path, source, options);
  return OpenText(source, options);
}

}  // namespace

TableReader::TableReader(std::string path, const ReadOptions& options) : path_(std::move(path)) {
  WithContext(path_, [&] {
    source_ = std::make_unique<ByteSource>(path_);
    format_ = OpenFormat(path_, *source_, options);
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

}  // namespace rbm
