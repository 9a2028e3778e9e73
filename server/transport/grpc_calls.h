#pragma once

// The two ways in which a gRPC call reaches its handler. Either passes the gate before it reads.

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>
#include <grpcpp/support/sync_stream.h>

#include "server/rpc/feature_queue.h"
#include "server/rpc/gate.h"
#include "server/transport/refusals.h"
#include "server/transport/turns.h"

namespace rbm::server {

using ByteStream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;
using ByteReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

std::string_view AuthorizationIn(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata);

// Whether a connection's window may grow to what its round trip needs. Every call may then send its
// whole message ahead, before it is let in or read, and small buffers have no room for that.
bool WindowsMayGrow(const Options& options);

// What a call may send ahead otherwise.
inline constexpr size_t kFixedWindowBytes = 64 << 10;

// On a thread of the call's own.
grpc::Status ServeBlocking(Gate& gate, const Gate::Route& route, grpc::ServerContext& context,
                           ByteStream& stream);

// ComputeFeatures calls, which have no thread.
class FeatureCalls {
 public:
  FeatureCalls(const Options& options, Gate& gate);

  ByteReactor* Begin(const Gate::Route& route, grpc::CallbackServerContext& context);

 private:
  class Reactor;

  void NoteSize(size_t bytes);
  void RequireProspects() const;
  // Whether calls like the recent ones may send their whole requests before they are read.
  bool RequestsArriveUnasked() const;

  Gate& gate_;
  const bool windows_may_grow_;
  // A request's size is not known until it has been read, so only so many are read at a time
  // as would fit if they were as large as the recent ones.
  Turns reading_{1, std::chrono::milliseconds(250)};
  std::atomic<size_t> recent_bytes_ = 0;
  // Requests that have been read lie in gRPC's buffers. If those filled up, it would end any call.
  Budget waiting_bytes_;
  Refusals refusals_;
  // Apart, so that a one-row call never waits behind a slow one.
  SoloQueue other_calls_;
  FeatureQueue small_calls_;
};

}  // namespace rbm::server
