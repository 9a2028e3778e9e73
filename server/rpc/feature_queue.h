#pragma once

#include <condition_variable>
#include <deque>
#include <set>
#include <thread>

#include "rbm/v1/inference_service.pb.h"
#include "server/ops/metrics.h"
#include "server/ops/workers.h"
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

 protected:
  // Gives back the call's memory, once it has been refused.
  void ForgetRequest() {
    request_.reset();
    ReleaseMemory();
  }

 private:
  std::optional<v1::ComputeFeaturesRequest> request_;
};

// Answers the calls that cannot join a batch, which may be slow, each on a thread of its own. Only
// so many run at once, but a model that has none running never waits for the others. Thread-safe.
class SoloQueue {
 public:
  SoloQueue(size_t at_once, Metrics& metrics) : at_once_(at_once), metrics_(metrics) {}

  // `model` is the one that the request names. Throws if it has too many calls already.
  void Add(std::shared_ptr<QueuedCall> call, std::string_view model);

 private:
  struct Entry {
    std::shared_ptr<QueuedCall> call;
    std::string model;
  };

  // Answers this call, and then those that may take its turn.
  void Serve(Entry entry);

  const size_t at_once_;
  Metrics& metrics_;
  std::mutex mutex_;
  std::deque<Entry> waiting_;
  // The model of each call that runs.
  std::multiset<std::string> running_;
  // Last, since its end answers the calls that are left.
  Workers workers_;
};

// Workers that each take all the small calls that wait, and compute those of one version as one
// batch. They never wait for more to arrive. Thread-safe.
class FeatureQueue {
 public:
  // Calls that cannot join a batch are passed on to `others`.
  FeatureQueue(size_t workers, Metrics& metrics, SoloQueue& others);
  // Answers the calls that are left first.
  ~FeatureQueue();

  bool IsEmpty();
  void Add(std::shared_ptr<QueuedCall> call);

 private:
  void Serve();

  Metrics& metrics_;
  SoloQueue& others_;
  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::shared_ptr<QueuedCall>> waiting_;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

// Finishes the call and returns true, if that takes less time than to wake a worker.
bool AnswerIfQuick(QueuedCall& call);

// Finishes each of the calls, or hands it to `others`.
void AnswerTogether(std::span<const std::shared_ptr<QueuedCall>> calls, SoloQueue& others);

}  // namespace rbm::server
