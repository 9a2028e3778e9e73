#include "client/cli/arguments.h"

#include "client/cli/command_options.h"
#include "client/cli/commands.h"
#include "proto/wire/private_option.h"
#include "proto/wire/secrets.h"

namespace rbm::cli {
namespace {

// Adds commands under one heading.
struct Group {
  CLI::App& app;
  Arguments& to;
  const char* group;

  Command operator()(const char* name, Outcome (*run)(const Session&), const char* help,
                     const char* example) const {
    CLI::App* command = app.add_subcommand(name, help)->group(group)->fallthrough();
    command->footer(fmt::format("Example: rbm {} {}", name, example));
    command->callback([&chosen = to.command, run] { chosen = run; });
    return {*command, to};
  }
};

void DeclareTraining(CLI::App& app, Arguments& to) {
  const Group add{app, to, "Training"};
  add("train", Train, "Trains a new version on a file", "digits images.npy --hidden 500")
      .Name()
      .Input(false)
      .Learning()
      .InStages()
      .AsJob()
      .Text("--valid-dataset", "NAME", to.valid_dataset, "The same, uploaded before")
      .Flag("--continue", to.go_on, "Starts from the current version");
  add("update", Update, "Adds a version by one online pass", "digits today.csv")
      .Name()
      .Input(false)
      .Learning()
      .AsJob();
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
}

void DeclareInference(CLI::App& app, Arguments& to) {
  const Group add{app, to, "Using a model"};
  add("features", Features, "Writes p(h|v)", "digits images.npy -o features.npy")
      .Model()
      .Input()
      .Keep()
      .Output()
      .Seed()
      .Layer()
      .Flag("--sampled", to.sampled, "Draws states instead");
  add("reconstruct", Reconstruct, "Writes p(v|h) at h = p(h|v)", "digits images.npy -o out.png")
      .Model()
      .Input()
      .Keep()
      .Output()
      .Expectations();
  add("decode", Decode, "Writes p(v|h) for hidden rows", "digits features.npy -o out.png")
      .Model()
      .Layer()
      .Input()
      .Output()
      .Expectations();
  add("sample", Sample, "Writes samples of the model", "digits -n 100 -o samples.png")
      .Model()
      .Output()
      .Seed()
      .Number<uint32_t>("-n,--count", to.count, "Chains; with --from, one a row by default")
      .Number<uint32_t>("--steps", to.steps, "Gibbs steps; 1000 by default")
      .Number<uint32_t>("--temperatures", to.temperatures, "Rungs, for parallel tempering")
      .Number<float>("--temperature", to.temperature, "Of a bm; at 0 it recalls stored patterns")
      .Text("--from", "FILE", to.file, "Rows that the chains start at")
      .Flag("--probabilities", to.probabilities, "Writes p(v|h) of the last step")
      .Reading();
  add("score", Score, "Writes each row's free energy", "digits images.npy -o scores.csv")
      .Model()
      .Input()
      .Keep()
      .Output("The file to write: .npy or .csv")
      .Flag("--normalized", to.normalized, "Writes log-probabilities instead");
  add("anomalies", Anomalies, "Ranks rows by how unusual they are",
      "shop today.csv --keep id -o odd.csv")
      .Model()
      .Input()
      .Keep()
      .Output("The .csv file to write")
      .Number<uint32_t>("--causes", to.causes, "Columns to name for each row; 3 by default");
  add("impute", Impute, "Fills the missing cells", "shop holes.csv -o whole.csv")
      .Model()
      .Input()
      .Keep()
      .Output()
      .Seed()
      .Expectations()
      .Flag("--sampled", to.sampled, "Draws them, instead of taking the likeliest values");
  add("predict", Predict, "Writes each row's most probable label",
      "digits images.npy -o labels.csv")
      .Model()
      .Input()
      .Keep()
      .Output("The file to write: .npy or .csv")
      .Flag("--probabilities", to.probabilities, "Writes those of all labels instead");
  add("recommend", Recommend, "Writes each person's best new items",
      "films ratings.csv -n 10 -o best.csv")
      .Model()
      .Input()
      .Output("The .csv file to write")
      .Number<uint32_t>("-n,--count", to.count, "Items for each person; 10 by default");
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

  add("bench", Bench, "Loads the server with feature calls", "digits --callers 16 --rows 1")
      .Model()
      .Input(false)
      .Number<uint32_t>("--callers", to.callers, "Calls at once; 16 by default")
      .Number<uint32_t>("--rows", to.count, "In each call, from FILE or sampled; 1 by default")
      .Number<double>("--seconds", to.seconds, "5 by default")
      .Choice<v1::Encoding>(
          "--reply", "float32|float16|uint8",
          {{"float32", v1::ENCODING_FLOAT32},
           {"float16", v1::ENCODING_FLOAT16},
           {"uint8", v1::ENCODING_UINT8}},
          [&to](v1::Encoding reply) { to.reply = reply; }, "float32 by default");
}

void DeclareManagement(CLI::App& app, Arguments& to) {
  const Group add{app, to, "Managing models"};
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
  add("delete", Delete, "Deletes a model, or one version", "digits@1")
      .Model()
      .Flag("--force", to.force, "Deletes it even if it has tags");
  add("export", Export, "Writes a version's file", "digits -o digits.safetensors")
      .Model()
      .Output("The file to write: .safetensors, or .onnx for the features and labels alone");
  add("import", Import, "Adds a version from a file", "digits digits.safetensors")
      .Name()
      .Positional("FILE", to.file, "A .safetensors file");
}

}  // namespace

std::optional<Arguments> ParseArguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Trains and queries the Restricted Boltzmann Machines of an rbm-server.", "rbm");
  app.set_version_flag("--version", "rbm " RBM_VERSION);
  app.add_option("--server", arguments.server, "HOST:PORT, or several replicas with commas between")
      ->envname("RBM_SERVER")
      ->capture_default_str();
  app.add_flag("--json", arguments.json, "Prints one JSON object");
  app.require_subcommand(0, 1);
  Credentials& credentials = arguments.credentials;
  std::string token_file;
  app.add_option("--token-file", token_file, "Holds the token")->envname("RBM_TOKEN_FILE");
  app.add_option("--token", credentials.token, "As an option it shows in `ps`")
      ->envname("RBM_TOKEN");
  app.add_flag("--tls", credentials.tls, "Connects with TLS")->envname("RBM_TLS");
  app.add_option("--ca", credentials.ca_file, "PEM file of who signed the server's certificate")
      ->envname("RBM_CA");
  app.add_option("--cert", credentials.cert_file, "PEM file of our certificate, for mutual TLS")
      ->envname("RBM_CERT");
  app.add_option("--key", credentials.key_file, "PEM file of its key")->envname("RBM_KEY");
  CLI::Option* data_dir =
      app.add_option("--data-dir", arguments.data_dir,
                     "Keeps the models in this folder, and needs no running server")
          ->type_name("DIR");
  wire::IgnoreVariablesWith(*data_dir, app);
  for (const auto declare : {DeclareTraining, DeclareInference, DeclareManagement})
    declare(app, arguments);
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
  wire::RefuseBeside("--data-dir", app,
                     {"--server", "--token-file", "--token", "--tls", "--ca", "--cert", "--key"});
  if (*data_dir && arguments.data_dir.empty()) Reject("--data-dir must not be empty");
  if (*data_dir && arguments.detach)
    Reject(
        "--detach needs a server that keeps running, and that of --data-dir ends with the command");
  // A server that is starting may be yet to write the file, and health needs no token.
  if (!token_file.empty() && credentials.token.empty() && arguments.command != Health)
    credentials.token = wire::TokensIn(wire::ReadSecret(token_file), token_file)[0];
  return arguments;
}

}  // namespace rbm::cli
