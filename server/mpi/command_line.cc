#include "server/mpi/command_line.h"

#include "client/cli/command_options.h"
#include "core/base/file.h"

namespace rbm::mpi {

std::optional<CommandLine> ParseCommandLine(int argc, char** argv, bool speaks) {
  CommandLine line;
  cli::Arguments& arguments = line.arguments;
  CLI::App app("Trains one model on all ranks of mpirun, for `rbm import`.", "rbm-train-mpi");
  app.set_version_flag("--version", "rbm-train-mpi " RBM_VERSION);
  app.footer(
      "Example: mpirun -n 4 rbm-train-mpi images.npy --batch-size 2000 -o digits.safetensors");
  cli::Command(app, arguments)
      .Input()
      .Output("The .safetensors file to write")
      .Learning()
      .InStages()
      .Text("--continue", "MODEL", line.start_file, "A model file to start from")
      .Text("--checkpoint", "FILE", line.checkpoint_file, "OUT.checkpoint by default")
      .Number<double>("--checkpoint-seconds", line.checkpoint_seconds,
                      "Between checkpoints; 30 by default")
      .Number<uint32_t>("--threads", line.threads,
                        "Of each rank; by default its share of the cores")
      .Flag("--json", arguments.json, "Prints one JSON object");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    if (speaks) app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    Reject("{}; see `rbm-train-mpi --help`", error.what());
  }
  if (LowerExtension(arguments.output) != ".safetensors")
    Reject("end the output's name in .safetensors");
  if (line.threads == 0U || line.threads > 1024U) Reject("--threads must be from 1 to 1024");
  if (!(line.checkpoint_seconds >= 0 && line.checkpoint_seconds <= 1e9))
    Reject("--checkpoint-seconds must be from 0 to 1e9");
  if (line.checkpoint_file.empty()) line.checkpoint_file = arguments.output + ".checkpoint";
  for (const std::string& marker : arguments.read.missing_words)
    arguments.training.add_missing_markers(marker);
  return line;
}

}  // namespace rbm::mpi
