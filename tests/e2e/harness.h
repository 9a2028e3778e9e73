#pragma once

#include <sys/types.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <optional>

#include "client/client.h"
#include "core/model/model.h"
#include "proto/wire/matrix_writer.h"
#include "tests/support/expect.h"
#include "tests/support/files.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {

using Words = std::vector<std::string>;
using Models = Client::Models;
using Training = Client::Training;
using Inference = Client::Inference;

struct Finished {
  int exit_code;
  std::string out;
  std::string err;
};

// One of the built programs, running. It is killed if the test ends first.
class Process {
 public:
  // `environment` holds NAME=VALUE pairs.
  explicit Process(Words command, const Words& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  std::string err() const { return output_.Read("err"); }
  // A signal of 0 only waits.
  Finished Finish(int signal = 0);

 private:
  Folder output_;
  pid_t pid_ = 0;
};

// Waits until the condition holds, and throws after a minute.
void Await(const std::function<bool()>& condition);

// Gives each test a real server with its own data directory.
class Service : public testing::Test {
 protected:
  Service() { Start(); }

  void Start(const Words& options = {"--threads", "2"});
  Finished Stop(int signal) { return server->Finish(signal); }
  // As after a crash.
  void Restart() {
    Stop(SIGKILL);
    Start();
  }

  Words RbmCommand(const Words& arguments) const;
  // Runs `rbm --json`, and throws unless it succeeds.
  nlohmann::json Rbm(const Words& arguments) const;
  // Runs `rbm`, expects it to fail with one line, and returns that.
  std::string RbmError(const Words& arguments) const;

  int64_t Import(const std::string& name, const Model& model) const;
  std::string ExportFile(const std::string& reference) const;
  Model Export(const std::string& reference) const;
  void Create(const std::string& name, size_t visible) const;
  v1::TrainBatchResponse TrainBatch(const std::string& name, const v1::Matrix& rows,
                                    const std::string& request_id = "") const;
  std::string Upload(const Matrix& rows, size_t chunk_rows = 1000) const;
  std::vector<int64_t> Versions(const std::string& name) const;
  // A job that runs until it is cancelled.
  std::string StartEndlessJob(const std::string& name, const Matrix& rows) const;
  v1::Job GetJob(const std::string& id) const;

  Folder folder;
  std::optional<Process> server;
  std::string address;
  std::optional<Client> client;
};

// A message from protobuf's text format.
void ParseInto(const std::string& text, google::protobuf::Message& message);
template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  ParseInto(text, message);
  return message;
}

inline bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != text.npos;
}

// Client::Call() with the request in text format.
template <typename Stub, typename Request, typename Response>
Response Ask(const std::optional<Client>& client,
             grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
             const std::string& text) {
  return client->Call(method, Parse<Request>(text));
}

}  // namespace rbm::test

#define EXPECT_CONTAINS(text, part) EXPECT_PRED2(::rbm::test::Contains, text, part)
