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

// Workers that answer calls. They never wait for more to arrive. Thread-safe.
class FeatureQueue {
 public:
  // With `others`, a worker takes all the calls that wait and computes those of one version as one
  // batch. It passes on those that cannot join a batch, which may be slow.
  FeatureQueue(size_t workers, Metrics& metrics, FeatureQueue* others = nullptr);
  // Answers the calls that are left first.
  ~FeatureQueue();

  bool IsEmpty();
  void Add(std::shared_ptr<QueuedCall> call);

 private:
  void Serve();

  Metrics& metrics_;
  FeatureQueue* others_;
  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::shared_ptr<QueuedCall>> waiting_;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

// Finishes the call and returns true, if that takes less time than to wake a worker.
bool AnswerIfQuick(QueuedCall& call);

// Finishes each of the calls, or hands it to `others`.
void AnswerTogether(std::span<const std::shared_ptr<QueuedCall>> calls, FeatureQueue& others);

}  // namespace rbm::server
