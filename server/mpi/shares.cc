#include "server/mpi/shares.h"

#include "client/cli/training_files.h"
#include "core/io/checksum.h"
#include "proto/wire/matrix_reader.h"

namespace rbm::mpi {

Shares::Shares(const cli::Arguments& arguments, const Model* start, const Team& team)
    : arguments_(arguments), team_(team) {
  const ReadOptions options =
      start != nullptr ? cli::ReadOptionsFor(arguments, start->columns, start->visible().size())
                       : cli::TrainingReadOptions(arguments);
  server::TrainingTables::Sources sources{Open(arguments.file, options), {}};
  sources.traits = cli::TraitsOf(arguments, files_[0].shape());
  if (!arguments.valid_file.empty())
    sources.valid =
        Open(arguments.valid_file, cli::ValidationReadOptions(options, files_[0].shape()));
  const auto labels = [&](const std::string& path, size_t rows) -> std::optional<server::Table> {
    if (path.empty()) return std::nullopt;
    const auto cells = std::make_shared<const Cells>(cli::ReadLabels(arguments, path, rows));
    TableScan scan = [cells](const auto& visit) { visit(cells->view(), 0); };
    return server::Table{{1}, rows, [scan](const Execution& /*execution*/) { return scan; }};
  };
  sources.labels = labels(arguments.labels_file, sources.train.rows);
  sources.valid_labels =
      labels(arguments.valid_labels_file, sources.valid ? sources.valid->rows : 0);

  const std::filesystem::path scratch = std::filesystem::temp_directory_path();
  files_[0].WithLines([&] {
    const size_t units = tables_.emplace(std::move(sources), arguments.training, start, Execution())
                             .visible()
                             .size();
    train_.emplace(scratch, disk_, units);
    valid_.emplace(scratch, disk_, units);
    Keep(Part::kTrain, *train_, train_labels_);
  });
  if (!arguments.valid_file.empty())
    files_[1].WithLines([&] { Keep(Part::kValid, *valid_, valid_labels_); });
}

// By way of the messages that `rbm train` would send, so that the cells are read alike.
server::Table Shares::Open(const std::string& path, const ReadOptions& options) {
  if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path))
    Reject("{} is read several times, so it must be a plain file", path);
  cli::InputFile& first_pass = files_.emplace_back(arguments_, path, options);
  v1::Matrix chunk;
  for (const Client::ChunkSource next = first_pass.Chunks(); next(chunk);) {
  }
  TableScan scan = [this, path, options](const auto& visit) {
    cli::InputFile file(arguments_, path, options);
    v1::Matrix block;
    for (const Client::ChunkSource next = file.Chunks(); next(block);)
      visit(wire::MatrixReader(block).Read(0, block.rows()), file.first_row());
  };
  return {{first_pass.shape().columns, first_pass.shape().names, arguments_.unseen_as_missing},
          first_pass.rows(),
          [scan](const Execution& /*execution*/) { return scan; }};
}

void Shares::Keep(Part part, server::ScratchRows& rows, std::vector<int32_t>& labels) {
  const auto is_ours = [&](size_t row) { return row % team_.size() == team_.rank(); };
  size_t row = 0;
  tables_->ForEachEncoded(part, {}, [&](RowsView block) {
    if (part == Part::kTrain) likelihood_offset_ += tables_->LikelihoodOffset(block);
    States ours(CeilDiv(block.rows(), team_.size()), block.cols(), block.packed());
    size_t kept = 0;
    for (size_t r = 0; r < block.rows(); ++r) {
      checksum_ =
          Checksum(block.packed() ? BytesOf(block.bits().row(r)) : BytesOf(block.floats().row(r)),
                   checksum_);
      if (is_ours(row++)) CopyRows(block.Slice(r, 1), ours.view().Slice(kept++, 1));
    }
    rows.Append(ours.view().Slice(0, kept));
  });
  const std::vector<int32_t> all = tables_->EncodedLabels(part, {});
  checksum_ = Checksum(BytesOf(all), checksum_);
  for (size_t r = 0; r < all.size(); ++r) {
    if (is_ours(r)) labels.push_back(all[r]);
  }
}

}  // namespace rbm::mpi
