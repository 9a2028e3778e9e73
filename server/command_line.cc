#include "server/command_line.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/system_limits.h"
#include "core/kernels/instruction_set.h"
#include "proto/wire/private_option.h"
#include "proto/wire/secrets.h"

namespace rbm::server {
namespace {

using nlohmann::json;

// CLI11 drops a variable that fails an option's check in silence, so values are checked afterwards.
class Declarer {
 public:
  explicit Declarer(CLI::App& app) : app_(app) {}

  void Group(const char* name) { group_ = name; }
  template <typename Value>
  CLI::Option* Add(const std::string& name, Value& value, const std::string& help) {
    if constexpr (std::is_same_v<Value, bool>) {
      return Describe(app_.add_flag("--" + name, value, help), name);
    } else {
      return Describe(app_.add_option("--" + name, value, help)->capture_default_str(), name);
    }
  }
  void AddSize(const std::string& name, size_t& bytes, const std::string& help) {
    const auto take = [name, &bytes](std::string text) {
      if (text.starts_with('-')) Reject("--{} takes a size such as 512MiB", name);
      // It rewrites the text as a number of bytes, or throws.
      CLI::AsSizeValue(false)(text);
      bytes = std::stoull(text);
    };
    Describe(app_.add_option_function<std::string>("--" + name, take, help), name)
        ->type_name("SIZE");
  }

 private:
  CLI::Option* Describe(CLI::Option* option, std::string name) const {
    for (char& c : name) c = c == '-' ? '_' : static_cast<char>(std::toupper(c));
    return option->envname("RBM_" + name)->group(group_);
  }

  CLI::App& app_;
  const char* group_ = "Options";
};

void DeclareLimitsAndAccess(Declarer& declarer, Options& options) {
  declarer.Group("Limits");
  declarer.AddSize("memory", options.memory, "By default the container's limit, or all of it");
  declarer.AddSize("max-dataset-disk", options.max_dataset_disk,
                   "For all datasets; 100GiB by default");
  declarer.Add("max-calls", options.max_calls,
               "At once: for each of inference, training, watching and management");
  declarer.Add("max-queue", options.max_queue, "ComputeFeatures calls at once");
  declarer.Add("max-jobs", options.max_jobs, "Jobs that have not ended");
  declarer.Add("idle-seconds", options.idle_seconds, "Until an unused version leaves memory");
  declarer.Add("checkpoint-seconds", options.checkpoint_seconds, "Between a job's checkpoints");
  declarer.Add("grace-seconds", options.grace_seconds, "For the calls in flight at a stop");
  declarer.Group("Access");
  AccessOptions& access = options.access;
  declarer.Add("token-file", access.token_file, "Tokens with the write role, one a line");
  declarer.Add("read-token-file", access.read_token_file, "Tokens with the read role");
  declarer.Add("token", access.token, "One with the write role; as an option it shows in `ps`");
  declarer.Add("read-token", access.read_token, "One with the read role");
  declarer.Add("no-auth", access.no_auth, "Needs no token, even beyond loopback");
  declarer.Add("tls-cert", access.tls_cert, "PEM file of the server's certificate chain");
  declarer.Add("tls-key", access.tls_key, "PEM file of its key");
  declarer.Add("tls-client-ca", access.tls_client_ca,
               "PEM file; clients need a certificate that it signed");
}

void DeclarePrivate(CLI::App& app, bool& is_private) {
  CLI::Option* option = app.add_flag(
      "--private", is_private,
      "Serves only this user, until its parent ends; Client.local() and `rbm --data-dir` use it");
  wire::IgnoreVariablesWith(*option, app);
}

void SettlePrivateOptions(const CLI::App& app, Options& options) {
  wire::RefuseBeside("--private", app,
                     {"--listen", "--http-listen", "--read-only", "--config", "--backup",
                      "--grace-seconds", "--token-file", "--read-token-file", "--token",
                      "--read-token", "--no-auth", "--tls-cert", "--tls-key", "--tls-client-ca"});
  // With it, joblib and batch systems give each of their workers a share of the cores.
  const char* share = std::getenv("OMP_NUM_THREADS");
  if (app.count("--threads") == 0 && share != nullptr && std::atoi(share) > 0)
    options.threads = std::min<size_t>(options.threads, std::atoi(share));
}

std::vector<Preload> PreloadsIn(const json& list, const std::filesystem::path& folder) {
  constexpr const char* kForm =
      R"(preload is a list of "NAME" and of {"name": NAME, "file": PATH})";
  if (!list.is_array()) Reject("{}", kForm);
  std::vector<Preload> preloads;
  for (const json& entry : list) {
    const auto has_text = [&](const char* key) {
      return entry.contains(key) && entry[key].is_string();
    };
    if (entry.is_string()) {
      preloads.push_back({entry, ""});
    } else if (entry.size() == 2 && has_text("name") && has_text("file")) {
      preloads.push_back({entry["name"], folder / entry["file"].get<std::string>()});
    } else {
      Reject("{}", kForm);
    }
  }
  return preloads;
}

// The file may hold tokens, so messages give its places and never its text.
void ApplyConfiguration(const std::string& path, CLI::App& app, Options& options) {
  json configuration;
  const std::string text = wire::ReadSecret(path);
  try {
    configuration = json::parse(text);
  } catch (const json::parse_error& error) {
    Reject(
        "line {} is not JSON",
        1 + std::count(text.begin(), text.begin() + std::min(text.size(), error.byte - 1), '\n'));
  }
  if (!configuration.is_object()) Reject("it must hold one JSON object");
  for (const auto& [key, value] : configuration.items()) {
    std::string name = "--" + key;
    std::ranges::replace(name, '_', '-');
    CLI::Option* option = app.get_option_no_throw(name);
    if (key == "preload") {
      options.preload = PreloadsIn(value, std::filesystem::path(path).parent_path());
    } else if (option == nullptr || option->get_envname().empty() || key == "config") {
      Reject("{} is no setting; see `rbm-server --help`", Quote(key));
    } else if (value.is_structured() || value.is_null()) {
      Reject("{} takes one value", Quote(key));
    } else if (option->count() == 0) {
      option->add_result(value.is_string() ? value.get<std::string>() : value.dump())
          ->run_callback();
    }
  }
}

void CheckRange(const char* name, double value, double low, double high) {
  if (!(value >= low && value <= high)) Reject("--{} must be from {} to {}", name, low, high);
}

void Check(const Options& options) {
  CheckRange("threads", options.threads, 1, 1024);
  CheckRange("max-calls", options.max_calls, 1, 10'000);
  CheckRange("max-queue", options.max_queue, 1, 1e6);
  CheckRange("max-jobs", options.max_jobs, 1, 1e6);
  CheckRange("idle-seconds", options.idle_seconds, 0, 1e9);
  CheckRange("checkpoint-seconds", options.checkpoint_seconds, 0, 1e9);
  CheckRange("grace-seconds", options.grace_seconds, 0, 1e6);
  if (options.connection_seconds != 0)
    CheckRange("connection-seconds", options.connection_seconds, 1, 1e6);
  for (const Preload& preload : options.preload) {
    if (options.read_only && !preload.file.empty())
      Reject("a read-only replica cannot import {}; preload it on the writer", preload.file);
  }
  if (options.memory < size_t{64} << 20) Reject("--memory must be at least 64MiB");
  if (options.data_dir.empty()) Reject("--data-dir must not be empty");
  const AccessOptions& access = options.access;
  if (access.tls_cert.empty() != access.tls_key.empty() ||
      (access.tls_cert.empty() && !access.tls_client_ca.empty()))
    Reject("TLS needs both --tls-cert and --tls-key");
}

}  // namespace

std::optional<CommandLine> ParseCommandLine(int argc, char** argv) {
  CommandLine line;
  Options& options = line.options;
  options.threads = UsableCores();
  options.memory = UsableMemory();
  line.instruction_set = CurrentInstructionSet();
  std::string configuration;
  std::string log_format = isatty(STDERR_FILENO) != 0 ? "text" : "json";

  CLI::App app("Hosts named Restricted Boltzmann Machines over gRPC.", "rbm-server");
  app.set_version_flag("--version", "rbm-server " RBM_VERSION);
  app.footer("Example: rbm-server --data-dir rbm-data --http-listen 127.0.0.1:8080");
  Declarer declarer(app);
  declarer.Add("listen", options.listen, "HOST:PORT for gRPC; port 0 picks a free one");
  declarer.Add("http-listen", options.http_listen, "HOST:PORT for metrics, probes and REST");
  declarer.Add("data-dir", options.data_dir, "Where models, datasets and jobs are kept");
  declarer.Add("read-only", options.read_only, "Serves the models of another server's --data-dir");
  std::optional<double> connection_seconds;
  declarer.Add("connection-seconds", connection_seconds,
               "Until a client is asked to reconnect; 0 for never. 60 with --read-only, or else 0");
  declarer.Add("threads", options.threads, "Threads that compute; by default the CPU quota");
  declarer.Add("instruction-set", line.instruction_set, "Holds the kernels to a lesser one");
  declarer.Add("config", configuration, "A JSON file of these options, and of models to preload");
  declarer.Add("log-format", log_format, "json or text; text on a terminal");
  app.add_option("--backup", line.backup,
                 "Copies --data-dir, even in use, to this new folder and exits");
  DeclareLimitsAndAccess(declarer, options);
  DeclarePrivate(app, line.is_private);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  }
  if (line.is_private) SettlePrivateOptions(app, options);
  if (!configuration.empty())
    WithContext(configuration, [&] { ApplyConfiguration(configuration, app, options); });
  if (log_format != "json" && log_format != "text") Reject("--log-format takes json or text");
  line.plain_logs = log_format == "text" || line.is_private;
  options.connection_seconds = connection_seconds.value_or(options.read_only ? 60 : 0);
  Check(options);
  if (line.is_private && app.count("--data-dir") == 0) options.data_dir.clear();
  return line;
}

}  // namespace rbm::server
