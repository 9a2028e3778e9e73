#include "client/cli/files.h"

#include "proto/wire/matrix_writer.h"

namespace rbm::cli {
namespace {

ReadOptions ForLayer(ReadOptions options, size_t units, float scale) {
  options.expected_columns = units;
  // The server will divide by the scale, and must not divide twice.
  options.raw_image_bytes = scale != 1;
  return options;
}

const std::string& WithExtension(const std::string& path, std::string_view extension) {
  if (LowerExtension(path) != extension) {
    Reject("cannot tell what to write to {}; end its name in {}", path, extension);
  }
  return path;
}

}  // namespace

InputFile::InputFile(const Arguments& arguments, const std::string& path, size_t units, float scale)
    : reader_(path, ForLayer(arguments.read, units, scale)) {}

bool InputFile::Next(v1::Matrix& chunk, size_t at_most_rows) {
  const ConstMatrixView rows = reader_.Read(at_most_rows);
  if (rows.rows == 0) return false;
  progress_.Show(reader_.Progress(), fmt::format("{} rows", rows_));
  first_row_ = rows_;
  rows_ += rows.rows;
  chunk = wire::Pack(rows);
  chunk.mutable_column_names()->Add(shape().names.begin(), shape().names.end());
  return true;
}

Client::ChunkSource InputFile::Chunks(size_t reply_width) {
  return [this, rows = RowsPerChunk(std::max(shape().columns, reply_width))](v1::Matrix& chunk) {
    return Next(chunk, rows);
  };
}

OutputFile::OutputFile(const std::string& path) : file_(path), cleanup_(file_.draft_path(), "") {}

OutputFile::OutputFile(const std::string& path, std::string_view extension)
    : OutputFile(WithExtension(path, extension)) {}

OutputTable::OutputTable(const std::string& path, const OutputShape& shape)
    : path_(path), output_(path), writer_(MakeTableWriter(path, output_.file(), shape)) {}

void OutputTable::Write(ConstMatrixView rows) {
  writer_->Write(rows);
  rows_ += rows.rows;
  cols_ = rows.cols;
}

Outcome OutputTable::Finish(const Pinned& pinned, std::string_view what,
                            std::optional<uint64_t> seed) {
  writer_->Finish();
  output_.Commit();
  const size_t written = LowerExtension(path_) == ".png" ? std::min(rows_, kMaxPictures) : rows_;
  Outcome outcome{pinned.Identify(),
                  fmt::format("wrote {}{} {} from {} to {}", written < rows_ ? "the first " : "",
                              written, what, pinned.reference, path_)};
  outcome.json.update({{"rows", written}, {"columns", cols_}, {"output", path_}});
  if (seed) {
    outcome.json["seed"] = *seed;
    outcome.text += fmt::format(" (seed {})", *seed);
  }
  return outcome;
}

}  // namespace rbm::cli
