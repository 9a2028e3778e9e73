#include "tests/e2e/harness.h"

#include <fcntl.h>
#include <google/protobuf/text_format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <thread>

#include "core/model/model_file.h"

namespace rbm::test {
namespace {

std::vector<char*> Pointers(const Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

}  // namespace

Process::Process(Words command, const Words& environment) {
  command[0] = RBM_PROGRAMS "/" + command[0];
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 1, output_.Path("out").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&files, 2, output_.Path("err").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  const int error = posix_spawn(&pid_, command[0].c_str(), &files, nullptr,
                                Pointers(command).data(), Pointers(environment).data());
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) Fail(ErrorKind::kInternal, "cannot start {}", command[0]);
}

Process::~Process() {
  if (pid_ != 0) Finish(SIGKILL);
}

Finished Process::Finish(int signal) {
  int status = 0;
  kill(pid_, signal);
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), output_.Read("out"), err()};
}

void Await(const std::function<bool()>& condition) {
  for (int tries = 0; !condition(); ++tries) {
    if (tries == 12'000) Fail(ErrorKind::kInternal, "waited in vain");
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void Service::Start(const Words& options) {
  Words command{"rbm-server", "--listen", "127.0.0.1:0", "--data-dir", folder.Path("data")};
  command.insert(command.end(), options.begin(), options.end());
  server.emplace(command);
  Await([&] { return Contains(server->err(), "kernels and data in"); });
  const std::string log = server->err();
  const size_t start = log.find("127.0.0.1:");
  address = log.substr(start, log.find(' ', start) - start);
  client.emplace(address);
}

Words Service::RbmCommand(const Words& arguments) const {
  Words command{"rbm", "--json", "--server", address};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

nlohmann::json Service::Rbm(const Words& arguments) const {
  const Finished run = Process(RbmCommand(arguments)).Finish();
  if (run.exit_code != 0 || !run.err.empty())
    Fail(ErrorKind::kInternal, "exit {}: {}", run.exit_code, run.err);
  return nlohmann::json::parse(run.out);
}

std::string Service::RbmError(const Words& arguments) const {
  const Finished run = Process(RbmCommand(arguments)).Finish();
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_EQ(run.out, "");
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
  return run.err;
}

int64_t Service::Import(const std::string& name, const Model& model) const {
  return Rbm(
      {"import", name, folder.Write("import.safetensors", SerializeModel(model, ""))})["version"];
}

std::string Service::ExportFile(const std::string& reference) const {
  std::string file;
  client->Export(reference, [&](std::string_view piece) { file += piece; });
  return file;
}

Model Service::Export(const std::string& reference) const {
  return ParseModel(ExportFile(reference)).model;
}

void Service::Create(const std::string& name, size_t visible) const {
  Ask(client, &Models::CreateModel,
      fmt::format("name: '{}' visible_units: {} seed: 1", name, visible));
}

v1::TrainBatchResponse Service::TrainBatch(const std::string& name, const v1::Matrix& rows,
                                           const std::string& request_id) const {
  v1::TrainBatchRequest request;
  request.set_name(name);
  *request.mutable_rows() = rows;
  request.set_request_id(request_id);
  return client->Call(&Training::TrainBatch, request);
}

std::string Service::Upload(const Matrix& rows, size_t chunk_rows) const {
  size_t next = 0;
  const auto chunks = [&](v1::Matrix& chunk) {
    const size_t count = std::min(chunk_rows, rows.rows() - next);
    chunk = wire::Pack(rows.view().Slice(std::exchange(next, next + count), count));
    return count != 0;
  };
  return client->Upload({}, chunks).name();
}

std::vector<int64_t> Service::Versions(const std::string& name) const {
  const nlohmann::json listed = Rbm({"versions", name});
  std::vector<int64_t> numbers;
  for (const auto& version : listed["versions"]) numbers.push_back(version["number"]);
  return numbers;
}

std::string Service::StartEndlessJob(const std::string& name, const Matrix& rows) const {
  return client
      ->Start(Parse<v1::JobSpec>(fmt::format(
          "name: '{}' dataset: '{}' delete_datasets: true options {{ epochs: 10000000 }}", name,
          Upload(rows))))
      .id();
}

v1::Job Service::GetJob(const std::string& id) const {
  return Ask(client, &Training::GetJob, fmt::format("id: '{}'", id)).job();
}

void ParseInto(const std::string& text, google::protobuf::Message& message) {
  if (!google::protobuf::TextFormat::ParseFromString(text, &message))
    Fail(ErrorKind::kInternal, "cannot parse {}", text);
}

}  // namespace rbm::test
