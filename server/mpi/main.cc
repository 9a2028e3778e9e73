// rbm-train-mpi: the server's training, shared among the ranks of mpirun.

#include <csignal>

#include "client/cli/describe.h"
#include "client/cli/files.h"
#include "core/base/machine.h"
#include "core/io/checksum.h"
#include "server/convert/messages.h"
#include "server/convert/trainer_record.h"
#include "server/jobs/checkpointer.h"
#include "server/mpi/command_line.h"
#include "server/mpi/ranks.h"
#include "server/mpi/shares.h"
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
  Shares shares(arguments, start ? &*start : nullptr, ranks);
  const std::vector<size_t> checksum{(fingerprint ^ shares.checksum()) >> 12};
  if (ranks.Total(ranks.Agreed(checksum) == checksum ? 0 : 1) != 0)
    Reject("the ranks have read different files; each needs the same {} {}", arguments.file,
           line.start_file);

  server::Checkpointer checkpointer(line.checkpoint_file, 0,
                                    std::chrono::duration<double>(line.checkpoint_seconds));
  const store::JobCheckpoint earlier = SharedCheckpoint(line, checkpointer, ranks);
  v1::TrainingOptions options = arguments.training;
  if (!options.has_seed()) options.set_seed(earlier.seed());
  fingerprint = Checksum(options.SerializeAsString(), fingerprint ^ shares.checksum());
  if (!earlier.runs().empty() && earlier.fingerprint() != fingerprint) {
    Reject("{} is from other rows, options or another number of ranks; repeat those, or delete it",
           line.checkpoint_file);
  }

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
  TrainedModel trained = Train(
      {shares.train(), shares.valid(), start ? &*start : nullptr, server::FromMessage(options),
       shares.tables().labels(), server::FromRecord(earlier), &ranks},
      observe, Execution(&pool));
  if (!first) return;
  const double seconds = checkpointer.seconds();
  trained.model.columns = shares.tables().columns();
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
  } catch (const std::exception& error) {
    ranks.Abort(rbm::cli::OneLine(error.what()));
  }
  ranks.Finish();
}
