#include "core/io/table_reader.h"

#include "core/base/error.h"
#include "core/io/array_format.h"
#include "core/io/text_format.h"

namespace rbm {
namespace {

std::unique_ptr<TableFormat> OpenFormat(ByteSource& source, const ReadOptions& options) {
  const std::string_view start = source.Peek(8);
  if (IsNpy(start)) return OpenNpy(source, options);
  if (IsIdx(start)) return OpenIdx(source, options);
  if (start.starts_with("PK\3\4")) {
    Reject("this is a zip archive, such as .xlsx or .npz; save the table as CSV or .npy");
  }
  return OpenText(source, options);
}

}  // namespace

TableReader::TableReader(std::string path, const ReadOptions& options) : path_(std::move(path)) {
  WithContext(path_, [&] {
    source_ = std::make_unique<ByteSource>(path_);
    format_ = OpenFormat(*source_, options);
  });
}

ConstMatrixView TableReader::Read(size_t count) {
  if (rows_.rows() != count) rows_ = Matrix(count, shape().columns);
  return WithContext(path_, [&] {
    const size_t got = format_->Read(rows_.view());
    any_rows_ |= got != 0;
    if (!any_rows_) Reject("the file has no rows");
    return rows_.view().Slice(0, got);
  });
}

}  // namespace rbm
