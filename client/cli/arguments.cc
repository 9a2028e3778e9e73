#include "client/cli/arguments.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "client/cli/commands.h"
#include "core/base/error.h"

namespace rbm::cli {
namespace {

using Options = v1::TrainingOptions;

// Stricter than CLI11, which reads 010 as 8 and lets -1 wrap around.
template <typename Number>
Number ToNumber(std::string_view option, std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    Reject("{} takes a {}, not {}", option,
           std::is_integral_v<Number> ? "whole number from 0 up" : "number", Quote(text));
  }
  return number;
}

// Declares one command's arguments.
class Command {
 public:
  Command(CLI::App& app, Arguments& arguments) : app_(app), arguments_(arguments) {}

  Command& Positional(const char* name, std::string& value, const char* help,
                      bool required = true) {
    app_.add_option(name, value, help)->required(required)->type_name("");
    return *this;
  }
  Command& Name() { return Positional("NAME", arguments_.name, "The model"); }
  Command& Model() {
    return Positional("NAME", arguments_.name, "The model: NAME, NAME@3 or NAME@TAG");
  }
  Command& Input(bool required = true) {
    return Positional("FILE", arguments_.file, "Rows: CSV, .npy or IDX, gzipped or not", required)
        .Reading();
  }
  Command& Output(const char* help = "The file to write: .npy, .csv or .png") {
    app_.add_option("-o,--output", arguments_.output, help)->required()->type_name("OUT");
    return *this;
  }

  Command& Flag(const char* name, bool& value, const char* help) {
    app_.add_flag(name, value, help);
    return *this;
  }
  Command& Text(const char* name, const char* kind,
                const std::function<void(const std::string&)>& take, const char* help,
                const char* group = "Options") {
    app_.add_option_function<std::string>(name, take, help)->type_name(kind)->group(group);
    return *this;
  }
  Command& Text(const char* name, const char* kind, std::string& value, const char* help) {
    return Text(
        name, kind, [&value](const std::string& text) { value = text; }, help);
  }
  template <typename Value, typename Target>
  Command& Number(const char* name, Target& target, const char* help) {
    return Text(
        name, "N",
        [name, &target](const std::string& text) { target = ToNumber<Value>(name, text); }, help);
  }
  template <typename Value>
  Command& Choice(const char* name, const char* choices,
                  std::vector<std::pair<std::string, Value>> values,
                  std::function<void(Value)> take, const char* help,
                  const char* group = "Options") {
    const auto choose = [=](const std::string& text) {
      const auto found = std::ranges::find(values, text, &std::pair<std::string, Value>::first);
      if (found == values.end()) Reject("{} takes {}, not {}", name, choices, Quote(text));
      take(found->second);
    };
    return Text(name, choices, choose, help, group);
  }

  Command& Seed() { return Number<uint64_t>("--seed", arguments_.seed, "Repeats a result"); }

  Command& Image() {
    const auto take = [&image = arguments_.image](std::string_view text) {
      const size_t cross = std::min(text.find('x'), text.size());
      image.height = ToNumber<uint32_t>("--image", text.substr(0, cross));
      image.width = cross == text.size() ? image.height
                                         : ToNumber<uint32_t>("--image", text.substr(cross + 1));
    };
    return Text("--image", "HxW", take, "Each row is a picture of this size");
  }

  Command& Reading() {
    constexpr const char* kGroup = "Text files, where the file itself does not settle it";
    ReadOptions& read = arguments_.read;
    const auto take_delimiter = [&read](const std::string& text) {
      if (text == "tab" || text == "\\t" || text == "space") {
        read.delimiter = text == "space" ? ' ' : '\t';
      } else if (text.size() == 1) {
        read.delimiter = text[0];
      } else {
        Reject("--delimiter takes one character, tab or space, not {}", Quote(text));
      }
    };
    app_.add_flag_function(
            "--header,!--no-header", [&read](int64_t votes) { read.header = votes > 0; },
            "Whether the first row has names")
        ->group(kGroup);
    return Text("--delimiter", "CHAR", take_delimiter, "Between cells; also tab or space", kGroup)
        .Choice<char>(
            "--decimal", ".|,", {{".", '.'}, {",", ','}},
            [&read](char mark) { read.decimal_mark = mark; }, "The decimal mark", kGroup)
        .Text(
            "--encoding", "NAME", [&read](const std::string& text) { read.encoding = text; },
            "UTF-8 by default", kGroup);
  }

  template <typename Value>
  Command& Setting(const char* name, void (Options::*set)(Value), const char* help) {
    const auto take = [name, set, &options = arguments_.training](const std::string& text) {
      (options.*set)(ToNumber<Value>(name, text));
    };
    return Text(name, std::is_integral_v<Value> ? "N" : "X", take, help, kTraining);
  }

  // Those that a new model needs.
  Command& Shaping() {
    const auto take = [&options = arguments_.training](const std::string& text) {
      options.set_auto_hidden(text == "auto");
      if (text != "auto") options.set_hidden_units(ToNumber<uint32_t>("--hidden", text));
    };
    return Text("--hidden", "N|auto", take, "Hidden units; auto compares several sizes", kTraining)
        .Setting("--scale", &Options::set_scale, "Divides the input, now and later")
        .Setting("--seed", &Options::set_seed, "Repeats a result")
        .Image();
  }

  // Those of every kind of training.
  Command& Learning() {
    Options& options = arguments_.training;
    return Shaping()
        .Setting("--batch-size", &Options::set_batch_size, "Rows in an update")
        .Setting("--learning-rate", &Options::set_learning_rate, "At the start")
        .Choice<v1::Sampler>(
            "--sampler", "cd|pcd|pt",
            {{"cd", v1::SAMPLER_CD}, {"pcd", v1::SAMPLER_PCD}, {"pt", v1::SAMPLER_PT}},
            [&options](v1::Sampler sampler) { options.set_sampler(sampler); }, "pcd by default",
            kTraining)
        .Setting("--gibbs-steps", &Options::set_gibbs_steps, "In each update")
        .Setting("--chains", &Options::set_chains, "Persistent chains, or ladders of them")
        .Setting("--temperatures", &Options::set_temperatures, "Rungs of each ladder, for pt")
        .Choice<v1::Optimizer>(
            "--optimizer", "rmsprop|sgd",
            {{"rmsprop", v1::OPTIMIZER_RMSPROP}, {"sgd", v1::OPTIMIZER_SGD}},
            [&options](v1::Optimizer optimizer) { options.set_optimizer(optimizer); },
            "rmsprop by default", kTraining)
        .Setting("--momentum", &Options::set_momentum, "For sgd")
        .Setting("--weight-decay", &Options::set_weight_decay, "Penalizes squared weights")
        .Setting("--l1", &Options::set_l1, "Penalizes absolute weights")
        .Setting("--sparsity-target", &Options::set_sparsity_target,
                 "Mean activity of hidden units")
        .Text("--dataset", "NAME", arguments_.dataset, "Rows that were uploaded before, for FILE")
        .Flag("--detach", arguments_.detach, "Prints the job's id and does not wait");
  }

 private:
  static constexpr const char* kTraining =
      "Training, where whatever is unset follows from the data";

  CLI::App& app_;
  Arguments& arguments_;
};

void DeclareCommands(CLI::App& app, Arguments& to) {
  const char* group = "";
  const auto add = [&](const char* name, Outcome (*run)(const Session&), const char* help,
                       const char* example) {
    CLI::App* command = app.add_subcommand(name, help)->group(group)->fallthrough();
    command->footer(fmt::format("Example: rbm {} {}", name, example));
    command->callback([&to, run] { to.command = run; });
    return Command(*command, to);
  };

  group = "Training";
  add("train", Train, "Trains a new version on a file", "digits images.npy --hidden 500")
      .Name()
      .Input(false)
      .Learning()
      .Setting("--epochs", &Options::set_epochs, "Exactly this many passes")
      .Setting("--effort", &Options::set_effort, "Multiplies the default length")
      .Setting("--valid-fraction", &Options::set_valid_fraction, "Share to hold out; 0 for none")
      .Text("--valid", "FILE", to.valid_file, "Validation rows")
      .Text("--valid-dataset", "NAME", to.valid_dataset, "The same, uploaded before")
      .Flag("--continue", to.go_on, "Starts from the current version");
  add("update", Update, "Adds a version by one online pass", "digits today.csv")
      .Name()
      .Input(false)
      .Learning();
  add("upload", Upload, "Keeps a file's rows on the server", "images.npy --name images")
      .Input()
      .Image()
      .Text("--name", "NAME", to.dataset, "Of the dataset");
  add("datasets", Datasets, "Lists the datasets, or deletes one", "--delete images")
      .Text("--delete", "NAME", to.dataset, "The dataset to delete");
  add("jobs", Jobs, "Lists the jobs", "digits")
      .Positional("NAME", to.name, "Only this model's", false);
  add("watch", Watch, "Waits for a job", "digits")
      .Positional("JOB", to.name, "Its id, or its model");
  add("cancel", Cancel, "Stops a job", "digits").Positional("JOB", to.name, "Its id, or its model");

  group = "Using a model";
  add("features", Features, "Writes p(h|v)", "digits images.npy -o features.npy")
      .Model()
      .Input()
      .Output()
      .Seed()
      .Flag("--sampled", to.sampled, "Draws bits instead");
  add("reconstruct", Reconstruct, "Writes p(v|h) at h = p(h|v)", "digits images.npy -o out.png")
      .Model()
      .Input()
      .Output();
  add("decode", Decode, "Writes p(v|h) for hidden rows", "digits features.npy -o out.png")
      .Model()
      .Input()
      .Output();
  add("sample", Sample, "Writes samples of the model", "digits -n 100 -o samples.png")
      .Model()
      .Output()
      .Seed()
      .Number<uint32_t>("-n,--count", to.count, "Chains; with --from, one a row by default")
      .Number<uint32_t>("--steps", to.steps, "Gibbs steps; 1000 by default")
      .Number<uint32_t>("--temperatures", to.temperatures, "Rungs, for parallel tempering")
      .Text("--from", "FILE", to.file, "Rows that the chains start at")
      .Flag("--probabilities", to.probabilities, "Writes p(v|h) of the last step")
      .Reading();
  add("score", Score, "Writes each row's free energy", "digits images.npy -o scores.csv")
      .Model()
      .Input()
      .Output("The file to write: .npy or .csv")
      .Flag("--normalized", to.normalized, "Writes log-probabilities instead");
  add("evaluate", Evaluate, "Prints the mean log-likelihood", "digits test.npy")
      .Model()
      .Input()
      .Seed()
      .Choice<v1::Method>(
          "--method", "exact|ais", {{"exact", v1::METHOD_EXACT}, {"ais", v1::METHOD_AIS}},
          [&to](v1::Method method) { to.method = method; }, "Exact where possible");
  add("filters", Filters, "Writes each hidden unit's weights", "digits -o filters.png")
      .Model()
      .Output();
  add("report", Report, "Writes a page about a version", "digits test.npy -o report.html")
      .Model()
      .Input(false)
      .Output("The HTML file to write")
      .Seed();

  group = "Managing models";
  add("health", Health, "Succeeds if the server is ready", "");
  add("list", List, "Lists the models", "");
  add("show", Show, "Describes a version", "digits@2").Model();
  add("versions", Versions, "Lists a model's versions", "digits").Name();
  add("create", Create, "Makes an untrained model", "digits --visible 784")
      .Name()
      .Number<uint32_t>("--visible", to.count, "Columns of each row")
      .Shaping();
  add("tag", Tag, "Names a version", "digits@2 prod")
      .Model()
      .Positional("TAG", to.tag, "Moves here from any other version")
      .Flag("--remove", to.remove, "Takes the tag off");
  add("restore", Restore, "Makes an earlier version current", "digits@2")
      .Positional("NAME", to.name, "NAME@VERSION, or NAME with the version after it")
      .Positional("VERSION", to.tag, "A number or a tag", false);
  add("delete", Delete, "Deletes a model, or one version", "digits@1").Model();
  add("export", Export, "Writes a version's file", "digits -o digits.safetensors")
      .Model()
      .Output("The .safetensors file to write");
  add("import", Import, "Adds a version from a file", "digits digits.safetensors")
      .Name()
      .Positional("FILE", to.file, "A .safetensors file");
}

}  // namespace

std::optional<Arguments> ParseArguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Trains and queries the Restricted Boltzmann Machines of an rbm-server.", "rbm");
  app.set_version_flag("--version", "rbm " RBM_VERSION);
  app.add_option("--server", arguments.server, "HOST:PORT")
      ->envname("RBM_SERVER")
      ->capture_default_str();
  app.add_flag("--json", arguments.json, "Prints one JSON object");
  app.require_subcommand(0, 1);
  DeclareCommands(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    Reject("{}; see `rbm {}--help`", error.what(),
           commands.empty() ? "" : commands[0]->get_name() + " ");
  }
  if (arguments.command == nullptr) Reject("name a command; see `rbm --help`");
  return arguments;
}

}  // namespace rbm::cli
