#pragma once

// The files that a command reads and writes.

#include <deque>
#include <future>
#include <mutex>

#include "client/cli/session.h"
#include "client/cli/terminal.h"
#include "core/table/formats/table_writer.h"

namespace rbm::cli {

// For rows of a version's visible layer.
ReadOptions ReadOptionsFor(const Arguments& arguments, const Pinned& pinned);
OutputShape OutputShapeFor(const Pinned& pinned);

// A file's rows, as chunks to send. Shows its progress.
class InputFile {
 public:
  InputFile(const Arguments& arguments, const std::string& path, const ReadOptions& options);
  InputFile(const Session& session, const Pinned& pinned)
      : InputFile(session.arguments, session.arguments.file,
                  ReadOptionsFor(session.arguments, pinned)) {}

  const TableShape& shape() const { return reader_.shape(); }
  // Whether it has a row for each rating.
  bool IsLongTableFor(const Pinned& pinned) const;
  // Before the latest chunk, and with it.
  size_t first_row() const { return first_row_; }
  size_t rows() const { return rows_; }

  // From now on these columns of each chunk are set aside. TakeKept() returns those of the oldest
  // chunk, and may be called while another thread reads.
  void Keep(std::vector<size_t> columns) { kept_columns_ = std::move(columns); }
  Cells TakeKept();

  // False at the end of the file.
  bool Next(v1::Matrix& chunk, size_t at_most_rows);
  // The chunks leave room for replies of `reply_width`.
  Client::ChunkSource Chunks(size_t reply_width = 0);

  // The server knows rows. Where an error names one, this names the file and the line too.
  Error Located(const Error& error) const { return reader_.Located(error); }
  template <typename Action>
  decltype(auto) WithLines(const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      throw Located(error);
    }
  }

 private:
  void SetAside(const CellsView& cells);

  TableReader reader_;
  bool unseen_as_missing_;
  ProgressBar progress_{"reading"};
  std::vector<size_t> kept_columns_;
  std::mutex kept_mutex_;
  std::deque<Cells> kept_;
  size_t first_row_ = 0;
  size_t rows_ = 0;
};

// Sends each chunk in `rows`, a field of `request`, and calls `take(reply)` in order. While one
// call is in flight, the reply before it is taken and the chunk after it is read. `take` may change
// the request for the chunks that are still to be sent.
template <typename Method, typename Request, typename Take>
void CallForEachChunk(const Client& client, Method method, Request& request, v1::Matrix& rows,
                      InputFile& input, size_t reply_width, Take take) {
  input.WithLines([&] {
    std::future<decltype(client.Call(method, request))> in_flight;
    for (const auto next = input.Chunks(reply_width); next(rows);) {
      request.set_first_row(input.first_row());
      const auto earlier = in_flight.valid() ? std::optional(in_flight.get()) : std::nullopt;
      in_flight = std::async(std::launch::async,
                             [&client, method, request] { return client.Call(method, request); });
      if (earlier) take(*earlier);
    }
    take(in_flight.get());
  });
}

bool ReadsOnlyPlainFiles(const Arguments& arguments);
// Throws if `output` is, under any name, one of the files that the command reads.
void RefuseToOverwriteInputs(const Arguments& arguments, const std::string& output);

// Appears whole on Commit(), or not at all, with the permissions of the file that it replaces.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  // Throws unless the path ends in `extension`.
  OutputFile(const std::string& path, std::string_view extension);

  File& file() { return held_ ? *held_ : file_->file(); }
  void Commit();

 private:
  // Either this holds what is meant for the standard output, or the other two are set.
  std::optional<File> held_;
  std::unique_ptr<AtomicFile> file_;
  std::unique_ptr<OnInterrupt> cleanup_;
};

class OutputTable {
 public:
  OutputTable(const std::string& path, const OutputShape& shape);
  // Each row begins with the input's columns that --keep names, so Write() takes the results of
  // one chunk after another. If the `width` results have no names, `stem` and a number stand in.
  OutputTable(const Arguments& arguments, InputFile& input, const OutputShape& shape, size_t width,
              std::string_view stem);

  size_t rows() const { return rows_; }
  void Write(const CellsView& rows);
  // Commits the file, and says what it holds: `what`, from the pinned version.
  Outcome Finish(const Pinned& pinned, std::string_view what, std::optional<uint64_t> seed = {});

 private:
  std::string path_;
  OutputFile output_;
  // Null if nothing is kept.
  InputFile* input_ = nullptr;
  std::unique_ptr<TableWriter> writer_;
  size_t rows_ = 0;
  size_t cols_ = 0;
};

}  // namespace rbm::cli
