#pragma once

// The files that a command reads and writes.

#include "client/cli/session.h"
#include "client/cli/terminal.h"
#include "core/io/table_writer.h"

namespace rbm::cli {

// A file's rows, as chunks to send. Shows its progress.
class InputFile {
 public:
  // `units` and `scale` are those of the layer that the rows are for, where they are known.
  InputFile(const Arguments& arguments, const std::string& path, size_t units, float scale);
  // For a version's visible layer.
  InputFile(const Session& session, const Pinned& pinned)
      : InputFile(session.arguments, session.arguments.file, pinned.visible_units(),
                  pinned.columns.scale) {}

  const TableShape& shape() const { return reader_.shape(); }
  // Before the latest chunk, and with it.
  size_t first_row() const { return first_row_; }
  size_t rows() const { return rows_; }

  // False at the end of the file.
  bool Next(v1::Matrix& chunk, size_t at_most_rows);
  // The chunks leave room for replies of `reply_width`.
  Client::ChunkSource Chunks(size_t reply_width = 0);

 private:
  TableReader reader_;
  ProgressBar progress_{"reading"};
  size_t first_row_ = 0;
  size_t rows_ = 0;
};

// Appears whole on Commit(), or not at all.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  // Throws unless the path ends in `extension`.
  OutputFile(const std::string& path, std::string_view extension);

  File& file() { return file_.file(); }
  void Commit() { file_.Commit(); }

 private:
  AtomicFile file_;
  OnInterrupt cleanup_;
};

class OutputTable {
 public:
  OutputTable(const std::string& path, const OutputShape& shape);

  size_t rows() const { return rows_; }
  void Write(ConstMatrixView rows);
  // Commits the file, and says what it holds: `what`, from the pinned version.
  Outcome Finish(const Pinned& pinned, std::string_view what, std::optional<uint64_t> seed = {});

 private:
  std::string path_;
  OutputFile output_;
  std::unique_ptr<TableWriter> writer_;
  size_t rows_ = 0;
  size_t cols_ = 0;
};

}  // namespace rbm::cli
