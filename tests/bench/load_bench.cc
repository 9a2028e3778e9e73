// What scripts/bench needs to compare servers: one load for all of them, and a service that does
// nothing but answer with a row's worth of bytes.
// Usage: rbm-load-bench load HOST:PORT METHOD CALLERS SECONDS REQUEST_FILE...
//        rbm-load-bench empty HOST:PORT REPLY_BYTES

#include <absl/synchronization/mutex.h>
#include <grpcpp/grpcpp.h>

#include "client/load.h"
#include "core/base/file.h"

namespace rbm {
namespace {

class EmptyService final : public v1::InferenceService::CallbackService {
 public:
  explicit EmptyService(size_t reply_bytes) : reply_bytes_(reply_bytes) {}

  grpc::ServerUnaryReactor* ComputeFeatures(grpc::CallbackServerContext* context,
                                            const v1::ComputeFeaturesRequest* /*request*/,
                                            v1::ComputeFeaturesResponse* response) override {
    response->mutable_features()->mutable_data()->resize(reply_bytes_);
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

 private:
  size_t reply_bytes_;
};

void Main(const std::vector<std::string>& words) {
  if (words.size() == 4 && words[1] == "empty") {
    // As in rbm-server.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    EmptyService service(std::stoul(words[3]));
    grpc::ServerBuilder builder;
    builder.AddListeningPort(words[2], grpc::InsecureServerCredentials()).RegisterService(&service);
    const auto server = builder.BuildAndStart();
    if (!server) Reject("cannot listen on {}", words[2]);
    return server->Wait();
  }
  if (words.size() < 7 || words[1] != "load")
    Reject("the usage is at the top of tests/bench/load_bench.cc");
  Load load{words[3], {}, std::stoul(words[4]), std::stod(words[5])};
  for (const std::filesystem::path path : std::span(words).subspan(6))
    load.requests.emplace_back(MappedFile(path).bytes());
  const LoadResult result = ApplyLoad(Client(words[2]), load);
  fmt::print("{} {} {} {}\n", result.calls_a_second, result.p99_seconds, result.refused,
             result.refusal_p99_seconds);
}

}  // namespace
}  // namespace rbm

int main(int argc, char** argv) try {
  rbm::Main({argv, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
