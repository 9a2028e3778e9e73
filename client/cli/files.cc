#include "client/cli/files.h"

#include "core/table/ratings_table.h"
#include "core/table/row_encoder.h"
#include "proto/wire/matrix_writer.h"

namespace rbm::cli {
namespace {

const std::string& WithExtension(const std::string& path, std::string_view extension) {
  if (path != kStandardStream && LowerExtension(path) != extension) {
    Reject("cannot tell what to write to {}; end its name in {}", path, extension);
  }
  return path;
}

std::array<std::string, 4> InputsOf(const Arguments& arguments) {
  return {arguments.file, arguments.valid_file, arguments.labels_file, arguments.valid_labels_file};
}

}  // namespace

ReadOptions ReadOptionsFor(const Arguments& arguments, const Pinned& pinned) {
  ReadOptions options = arguments.read;
  options.ratings = pinned.of_ratings();
  options.verbatim = !arguments.keep.empty() || options.ratings;
  return ReadOptionsFor(options, pinned.columns, pinned.visible_units());
}

OutputShape OutputShapeFor(const Pinned& pinned) {
  const Columns& columns = pinned.columns;
  return {columns.UsedNames(), columns.image, columns.binary() ? columns.scale : 0};
}

InputFile::InputFile(const Arguments& arguments, const std::string& path,
                     const ReadOptions& options)
    : reader_(path, options), unseen_as_missing_(arguments.unseen_as_missing) {}

bool InputFile::IsLongTableFor(const Pinned& pinned) const {
  return pinned.of_ratings() &&
         IsLong({shape().columns, shape().names}, shape().sparse, pinned.columns);
}

bool InputFile::Next(v1::Matrix& chunk, size_t at_most_rows) {
  const CellsView cells = reader_.Read(at_most_rows);
  if (cells.rows() == 0) return false;
  progress_.Show(reader_.Progress(), fmt::format("{} rows", rows_));
  first_row_ = rows_;
  rows_ += cells.rows();
  if (!kept_columns_.empty()) SetAside(cells);
  chunk = wire::Pack(cells);
  chunk.mutable_column_names()->Add(shape().names.begin(), shape().names.end());
  chunk.set_unseen_as_missing(unseen_as_missing_);
  return true;
}

void InputFile::SetAside(const CellsView& cells) {
  Cells kept(cells.rows(), kept_columns_.size());
  for (size_t r = 0; r < kept.rows(); ++r) {
    for (size_t k = 0; const size_t column : kept_columns_) kept.Set(r, k++, cells.At(r, column));
  }
  const std::lock_guard lock(kept_mutex_);
  kept_.push_back(std::move(kept));
}

Cells InputFile::TakeKept() {
  const std::lock_guard lock(kept_mutex_);
  Cells oldest = std::move(kept_.front());
  kept_.pop_front();
  return oldest;
}

Client::ChunkSource InputFile::Chunks(size_t reply_width) {
  const size_t rows = RowsPerChunk(std::max(shape().sparse ? 0 : shape().columns, reply_width));
  return [this, rows](v1::Matrix& chunk) { return Next(chunk, rows); };
}

bool ReadsOnlyPlainFiles(const Arguments& arguments) {
  return std::ranges::all_of(InputsOf(arguments), [](const std::string& path) {
    std::error_code absent;
    return path.empty() ||
           (path != kStandardStream && std::filesystem::is_regular_file(path, absent));
  });
}

void RefuseToOverwriteInputs(const Arguments& arguments, const std::string& output) {
  for (const std::string& input : InputsOf(arguments)) {
    std::error_code either_is_absent;
    if (std::filesystem::equivalent(output, input, either_is_absent))
      Reject("the output {} would replace the input {}; write to another file", output, input);
  }
}

OutputFile::OutputFile(const std::string& path) {
  if (path == kStandardStream) {
    held_ = File::Scratch();
    return;
  }
  // A link stays a link, and the file behind it is replaced.
  file_ = std::make_unique<AtomicFile>(std::filesystem::is_symlink(path)
                                           ? std::filesystem::weakly_canonical(path)
                                           : std::filesystem::path(path));
  cleanup_ = std::make_unique<OnInterrupt>(file_->draft_path(), "");
  file_->InheritPermissions();
}

void OutputFile::Commit() {
  if (!held_) return file_->Commit();
  const MappedFile all(*held_);
  const std::string_view bytes = all.bytes();
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size())
    FailWithErrno("write", "the standard output");
}

OutputFile::OutputFile(const std::string& path, std::string_view extension)
    : OutputFile(WithExtension(path, extension)) {}

OutputTable::OutputTable(const std::string& path, const OutputShape& shape)
    : path_(path), output_(path), writer_(MakeTableWriter(path, output_.file(), shape)) {}

OutputTable::OutputTable(const Arguments& arguments, InputFile& input, const OutputShape& shape,
                         size_t width, std::string_view stem)
    : path_(arguments.output), output_(path_), input_(arguments.keep.empty() ? nullptr : &input) {
  std::vector<size_t> kept;
  const TableShape& table = input.shape();
  OutputShape whole;
  for (const std::string& which : arguments.keep) {
    if (table.sparse) Reject("a LIBSVM file has no columns to keep");
    kept.push_back(FindColumn({table.columns, table.names}, which));
    if (!table.names.empty()) whole.names.push_back(table.names[kept.back()]);
  }
  if (!whole.names.empty()) {
    for (size_t c = 0; c < width; ++c) {
      whole.names.push_back(!shape.names.empty() ? shape.names[c]
                            : shape.scalar       ? std::string(stem)
                                                 : fmt::format("{}{}", stem, c + 1));
    }
  } else if (!kept.empty() && !shape.names.empty()) {
    for (const size_t column : kept) whole.names.push_back(fmt::format("column {}", column + 1));
    whole.names.insert(whole.names.end(), shape.names.begin(), shape.names.end());
  }
  writer_ = MakeTableWriter(path_, output_.file(), kept.empty() ? shape : whole);
  input.Keep(std::move(kept));
}

void OutputTable::Write(const CellsView& rows) {
  rows_ += rows.rows();
  const Cells kept = input_ != nullptr ? input_->TakeKept() : Cells();
  cols_ = kept.cols() + rows.cols();
  if (input_ == nullptr) return writer_->Write(rows);
  Cells joined(rows.rows(), cols_);
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t c = 0; c < cols_; ++c) {
      joined.Set(r, c, c < kept.cols() ? kept.view().At(r, c) : rows.At(r, c - kept.cols()));
    }
  }
  writer_->Write(joined.view());
}

Outcome OutputTable::Finish(const Pinned& pinned, std::string_view what,
                            std::optional<uint64_t> seed) {
  writer_->Finish();
  output_.Commit();
  const size_t written = LowerExtension(path_) == ".png" ? std::min(rows_, kMaxPictures) : rows_;
  Outcome outcome{
      pinned.Identify(),
      fmt::format("wrote {}{} {} from {} to {}", written < rows_ ? "the first " : "", written, what,
                  pinned.reference, path_ == kStandardStream ? "the standard output" : path_)};
  outcome.json.update({{"rows", written}, {"columns", cols_}, {"output", path_}});
  if (seed) {
    outcome.json["seed"] = *seed;
    outcome.text += fmt::format(" (seed {})", *seed);
  }
  return outcome;
}

}  // namespace rbm::cli
