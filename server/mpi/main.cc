// rbm-train-mpi: the core's training, shared among the ranks of mpirun.

#include <csignal>

#include "client/cli/describe.h"
#include "client/cli/files.h"
#include "client/cli/remedies.h"
#include "client/cli/training_files.h"
#include "core/base/checksum.h"
#include "core/base/system_limits.h"
#include "core/model/training_tables.h"
#include "server/convert/messages.h"
#include "server/convert/trainer_record.h"
#include "server/jobs/checkpointer.h"
#include "server/mpi/command_line.h"
#include "server/mpi/ranks.h"
#include "server/ops/log.h"
#include "server/store/record_file.h"

namespace rbm::mpi {
namespace {

namespace fs = std::filesystem;

// Only the first rank needs the checkpoint's file.
store::JobCheckpoint SharedCheckpoint(const CommandLine& line, server::Checkpointer& checkpointer,
                                      const Ranks& ranks) {
  store::JobCheckpoint checkpoint;
  if (ranks.rank() == 0) {
    const v1::TrainingOptions& options = line.arguments.training;
    checkpoint.set_seed(options.has_seed() ? options.seed() : FreshSeed());
    if (fs::exists(line.checkpoint_file)) {
      std::optional<store::JobCheckpoint> stored = checkpointer.Read();
      if (!stored) Reject("cannot go on from {}; delete it to start over", line.checkpoint_file);
      checkpoint = *std::move(stored);
    }
  }
  std::string bytes = checkpoint.SerializeAsString();
  ranks.Broadcast(bytes);
  checkpoint.ParseFromString(bytes);
  return checkpoint;
}

// Every rank reads the whole files, so that all settle on the same columns.
TrainingTables::Sources OpenFiles(const cli::Arguments& arguments, const Model* start,
                                  std::deque<Cells>& labels) {
  const auto open = [&](const std::string& path, const ReadOptions& options) {
    Table table = TableInFile(path, options);
    table.head.unseen_is_missing = arguments.unseen_as_missing;
    if (arguments.image.width != 0) table.traits.image = arguments.image;
    return table;
  };
  const auto open_labels = [&](const std::string& path, size_t rows) -> std::optional<Table> {
    if (path.empty()) return std::nullopt;
    return TableOf(labels.emplace_back(cli::ReadLabels(arguments, path, rows)).view());
  };
  const ReadOptions options =
      start != nullptr ? ReadOptionsFor(arguments.read, start->columns, start->visible().size())
                       : cli::TrainingReadOptions(arguments);
  TrainingTables::Sources sources{open(arguments.file, options)};
  if (!arguments.valid_file.empty()) {
    const TableShape shape = TableReader(arguments.file, options).shape();
    sources.valid = open(arguments.valid_file, cli::ValidationReadOptions(options, shape));
  }
  sources.labels = open_labels(arguments.labels_file, sources.train.rows);
  sources.valid_labels =
      open_labels(arguments.valid_labels_file, sources.valid ? sources.valid->rows : 0);
  return sources;
}

void Print(const CommandLine& line, const v1::TrainingSummary& summary, const Columns& columns,
           double seconds, const TrainedModel& trained, const Ranks& ranks) {
  const std::string& path = line.arguments.output;
  if (line.arguments.json) {
    const cli::Json json{{"output", path},
                         {"ranks", ranks.size()},
                         {"seed", summary.options().seed()},
                         {"seconds", seconds},
                         {"monitoring_seconds", trained.monitoring_seconds},
                         {"reducing_seconds", ranks.seconds_in_sums()},
                         {"training", cli::ToJson(summary)}};
    return fmt::print("{}\n", json.dump(-1, ' ', false, cli::Json::error_handler_t::replace));
  }
  cli::TextRows facts = cli::FactsOf(columns);
  for (const auto& fact : cli::FactsOf(summary)) facts.push_back(fact);
  fmt::print("trained {} on {} ranks in {:.1f} s\n{}{}\n", path, ranks.size(), seconds,
             cli::Tabulate(facts), cli::DiagnosesOf(summary));
}

void Run(const CommandLine& line, const Ranks& ranks) {
  const cli::Arguments& arguments = line.arguments;
  const bool first = ranks.rank() == 0;
  // A path that cannot be written must show before the work, and not after.
  for (const std::string& path : {arguments.output, line.checkpoint_file}) {
    cli::RefuseToOverwriteInputs(arguments, path);
    if (first) AtomicFile{path};
  }
  const size_t neighbours = ranks.CountOnThisMachine();
  ThreadPool pool(
      line.threads
          ? *line.threads
          : std::clamp<size_t>(std::thread::hardware_concurrency() / neighbours, 1, UsableCores()));

  std::optional<Model> start;
  uint64_t fingerprint = ranks.size();
  if (!line.start_file.empty()) {
    const MappedFile file{fs::path(line.start_file)};
    start = WithContext(line.start_file, [&] { return ParseModel(file.bytes()).model; });
    fingerprint = Checksum(file.bytes(), fingerprint);
  }
  const Model* from = start ? &*start : nullptr;
  std::deque<Cells> labels;
  const TrainingTables tables(OpenFiles(arguments, from, labels),
                              wire::ColumnOptionsOf(arguments.training), from);
  EncodedTables shares(tables, fs::temp_directory_path(), ReserveNothing, ranks);
  const std::vector<size_t> checksum{(fingerprint ^ shares.checksum()) >> 12};
  if (ranks.Any(ranks.OfFirst(checksum) != checksum))
    Reject("the ranks have read different files; each needs the same {} {}", arguments.file,
           line.start_file);

  server::Checkpointer checkpointer(line.checkpoint_file, 0,
                                    std::chrono::duration<double>(line.checkpoint_seconds));
  const store::JobCheckpoint earlier = SharedCheckpoint(line, checkpointer, ranks);
  v1::TrainingOptions options = arguments.training;
  if (!options.has_seed()) options.set_seed(earlier.seed());
  fingerprint = Checksum(options.SerializeAsString(), fingerprint ^ shares.checksum());
  const auto refuse_checkpoint = [&] {
    Reject("{} is from other rows, options or another number of ranks; repeat those, or delete it",
           line.checkpoint_file);
  };
  if (!earlier.runs().empty() && earlier.fingerprint() != fingerprint) refuse_checkpoint();

  cli::ProgressBar bar("training");
  const auto observe = [&](const TrainingProgress& progress) {
    if (!first) return;
    bar.Show(progress.fraction, progress.summary.stage);
    if (!checkpointer.IsDue()) return;
    checkpointer.Write([&](store::JobCheckpoint& record) {
      server::Store(progress, record);
      record.set_fingerprint(fingerprint);
      record.set_seed(options.seed());
    });
  };
  const TrainedModel trained =
      shares.Train(wire::FromMessage(options),
                   {observe, server::FromRecord(earlier), refuse_checkpoint}, Execution(&pool));
  if (!first) return;
  const double seconds = checkpointer.seconds();
  const v1::TrainingSummary summary =
      server::ToMessage(trained.summary, shares.likelihood_offset());
  cli::OutputFile output(arguments.output);
  output.file().Write(SerializeModel(trained.model, server::ToJson(summary)));
  output.Commit();
  server::Discard(line.checkpoint_file);
  Print(line, summary, trained.model.columns, seconds, trained, ranks);
}

}  // namespace
}  // namespace rbm::mpi

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);
  rbm::server::UsePlainLogs();
  const rbm::mpi::Ranks ranks;
  try {
    if (const auto line = rbm::mpi::ParseCommandLine(argc, argv, ranks.rank() == 0))
      rbm::mpi::Run(*line, ranks);
  } catch (const std::exception&) {
    ranks.Abort(rbm::cli::WithRemedy(rbm::CurrentError()));
  }
  ranks.Finish();
}
