#pragma once

// What handlers see of a call, whichever way it came.

#include <google/protobuf/message.h>

#include <functional>

#include "core/base/checksum.h"
#include "server/host.h"
#include "server/ops/access.h"
#include "server/rpc/places.h"

namespace grpc {
class ByteBuffer;
}  // namespace grpc

namespace rbm::server {

// Each lane has its own limit on calls at once, so that one kind cannot crowd out the others.
enum class Lane { kHealth, kManagement, kWatching, kTraining, kInference, kFeatureQueue };

// A message up to this size is cheap to keep in memory.
inline constexpr size_t kSmallMessageBytes = 16 << 10;

// One thread uses it at a time. Its share of the memory budget lasts until the next Read().
class Call {
 public:
  Call(Host& host, Lane lane);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  virtual ~Call() = default;

  Host& host() const { return host_; }
  // Ends when the call is cancelled or past its deadline.
  const Execution& execution() const { return execution_; }

  // False at the end of the caller's messages. Throws if they were cut off instead.
  bool Read(google::protobuf::Message& message);
  // For the one message that must be there.
  void ReadFirst(google::protobuf::Message& message);
  // Throws if the caller has gone.
  void Write(const google::protobuf::Message& message, bool last = false);

  void Reserve(size_t bytes, std::string_view what) { memory_.Add(bytes, what); }
  void CountRows(size_t rows) { rows_ += rows; }
  size_t rows() const { return rows_; }
  void set_rows(size_t rows) { rows_ = rows; }

  // Says which model the call is about, as NAME or NAME@VERSION. Throws if that model's calls
  // would leave no room for the others'.
  void NameModel(std::string_view model) { place_.NameModel(ModelNameIn(model)); }
  Places::Place& place() { return place_; }
  // Whether its deadline is the reason if it is cancelled now.
  virtual bool HasExpired() const { return false; }

  static std::string_view ModelNameIn(std::string_view reference);

 protected:
  static Places::Place::Wait WaitToSend(size_t bytes);
  void ReleaseMemory() { memory_.ShrinkTo(0); }

  virtual bool Receive(grpc::ByteBuffer& bytes) = 0;
  virtual bool Send(const grpc::ByteBuffer& bytes, bool last) = 0;
  // May be called from any thread, and may be slow.
  virtual bool IsCancelled() const = 0;

 private:
  bool MustEnd();

  Host& host_;
  Lane lane_;
  Execution execution_;
  // Before the memory, so that a call that has left its lane holds none.
  Places::Place place_;
  Budget::Share memory_;
  size_t rows_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> next_check_;
  std::atomic<bool> cancelled_ = false;
};

struct Method {
  // Such as /rbm.v1.ModelService/GetModel.
  std::string path;
  Role role;
  Lane lane;
  std::function<void(Call&)> run;
};

// The body of a method with one request and one reply.
template <typename Request, typename Response>
std::function<void(Call&)> Unary(void (*handler)(Call&, const Request&, Response&)) {
  return [handler](Call& call) {
    Request request;
    Response response;
    call.ReadFirst(request);
    if constexpr (requires { call.NameModel(request.model()); }) {
      call.NameModel(request.model());
    } else if constexpr (requires { request.name(); }) {
      call.NameModel(request.name());
    }
    handler(call, request, response);
    call.Write(response, true);
  };
}

// Of everything in the request. A request without an id needs none.
template <typename Request>
store::Receipt ReceiptFor(const Request& request) {
  store::Receipt receipt;
  receipt.set_request_id(request.request_id());
  if (!request.request_id().empty()) receipt.set_fingerprint(Checksum(request.SerializeAsString()));
  return receipt;
}

}  // namespace rbm::server
