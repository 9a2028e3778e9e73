#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "rbm/v1/inference_service.pb.h"
#include "server/ops/metrics.h"
#include "server/rpc/call.h"

namespace rbm::server {

// A ComputeFeatures call whose request has arrived.
class QueuedCall : public Call {
 public:
  explicit QueuedCall(Host& host) : Call(host, Lane::kFeatureQueue) {}

  // Called once. `failure` is null if the call succeeded.
  virtual void Finish(const std::exception_ptr& failure) = 0;

  using Call::IsCancelled;

  // Read on first use.
  const v1::ComputeFeaturesRequest& request();

 private:
  std::optional<v1::ComputeFeaturesRequest> request_;
};

// Workers that take whatever calls are waiting, up to `most_at_once`, and compute those of one
// version as one batch. They never wait for more to arrive. Thread-safe.
class FeatureQueue {
 public:
  FeatureQueue(size_t workers, size_t most_at_once, Metrics& metrics);
  // Answers the calls that are left first.
  ~FeatureQueue();

  // If none waits, a call that is done sooner than a worker wakes is answered here.
  void Add(std::unique_ptr<QueuedCall> call);

 private:
  bool IsEmpty();
  void Serve();

  const size_t most_at_once_;
  Metrics& metrics_;
  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::unique_ptr<QueuedCall>> waiting_;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

// Finishes each of the calls.
void AnswerTogether(std::span<const std::unique_ptr<QueuedCall>> calls);

}  // namespace rbm::server
