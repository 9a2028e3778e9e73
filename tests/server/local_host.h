#pragma once

// The server without its network, for tests that reach inside it.

#include <deque>

#include "rbm/v1/inference_service.pb.h"
#include "rbm/v1/model_service.pb.h"
#include "rbm/v1/training_service.pb.h"
#include "server/rpc/feature_queue.h"
#include "server/rpc/gate.h"

namespace rbm::test {

class LocalCall : public server::QueuedCall {
 public:
  using Done = std::function<void(const std::exception_ptr&, const std::vector<std::string>&)>;

  LocalCall(server::Host& host, std::deque<std::string> requests,
            std::chrono::milliseconds patience, Done done = nullptr);

  void Finish(const std::exception_ptr& failure) override { done_(failure, replies); }

  std::vector<std::string> replies;

 private:
  bool Receive(grpc::ByteBuffer& bytes) override;
  bool Send(const grpc::ByteBuffer& bytes, bool last) override;
  bool IsCancelled() const override { return std::chrono::steady_clock::now() > deadline_; }

  std::deque<std::string> requests_;
  std::chrono::steady_clock::time_point deadline_;
  Done done_;
};

inline constexpr std::chrono::milliseconds kNoHurry{60'000};

struct LocalHost {
  explicit LocalHost(const server::Options& options) : host(options), gate(options, host) {}

  // These throw what the handler threw. `method` is a name without its service.
  std::vector<std::string> CallWithBytes(std::string_view method, std::string request,
                                         std::chrono::milliseconds patience = kNoHurry);
  // The request is in protobuf's text format. Returns the last reply.
  template <typename Response = v1::DeleteModelResponse>
  Response Call(std::string_view method, const std::string& request,
                std::chrono::milliseconds patience = kNoHurry) {
    Response response;
    response.ParseFromString(CallWithBytes(method, RequestOf(method, request), patience).back());
    return response;
  }
  std::string RequestOf(std::string_view method, const std::string& text) const;

  // Waits for its end.
  v1::Job AwaitJob(const std::string& id);

  server::Host host;
  server::Gate gate;
};

// Bytes as a literal of the text format.
std::string Escaped(const std::string& bytes);

}  // namespace rbm::test
