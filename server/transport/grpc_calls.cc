#include "server/transport/grpc_calls.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpc/grpc.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include "proto/wire/status.h"

namespace rbm::server {
namespace {

using grpc::ByteBuffer;
using Wait = Places::Place::Wait;

// Negative once it has passed, and at most a day.
std::chrono::nanoseconds TimeToDeadline(const grpc::ServerContextBase& context) {
  return std::min<std::chrono::nanoseconds>(context.deadline() - std::chrono::system_clock::now(),
                                            std::chrono::hours(24));
}

// A call's deadline, as the server knows it. The caller's own timer fires a little earlier: its
// timeout is rounded up when it is sent, and counts from its arrival. The caller then cancels.
class Deadline {
 public:
  explicit Deadline(const grpc::ServerContextBase& context)
      : context_(context), lead_(std::chrono::milliseconds(50) + TimeToDeadline(context) / 50) {}

  bool HasPassed() const { return TimeToDeadline(context_).count() <= 0; }
  bool MayHavePassedForCaller() const { return TimeToDeadline(context_) <= lead_; }

 private:
  const grpc::ServerContextBase& context_;
  std::chrono::nanoseconds lead_;
};

grpc::Status StatusOf(const std::optional<Error>& error, const Deadline& deadline) {
  if (!error) return grpc::Status::OK;
  // This may arrive before the caller's own timer fires, so it says what that would.
  if (deadline.HasPassed()) return {grpc::DEADLINE_EXCEEDED, "Deadline Exceeded"};
  return wire::ToStatus(*error);
}

// For the count of errors. Its caller has been told the reason.
[[noreturn]] void FailAsInterrupted() {
  Fail(ErrorKind::kResourceExhausted, "the call gave way to others");
}

Places::Place::Interrupt InterruptFor(grpc::ServerContextBase& context) {
  grpc_call_ref(context.c_call());
  return [call = std::shared_ptr<grpc_call>(context.c_call(), grpc_call_unref)](const char* why) {
    grpc_call_cancel_with_status(call.get(), GRPC_STATUS_RESOURCE_EXHAUSTED, why, nullptr);
  };
}

// Of a ComputeFeatures request, without parsing its rows. Protobuf's libraries write fields in the
// order of their numbers. Requests that begin otherwise all count as one model's.
std::string ModelNamedIn(ByteBuffer& request) {
  constexpr uint32_t kTagOfModel = (v1::ComputeFeaturesRequest::kModelFieldNumber << 3) | 2;
  grpc::ProtoBufferReader reader(&request);
  google::protobuf::io::CodedInputStream fields(&reader);
  uint32_t size = 0;
  std::string model;
  const bool found = fields.ReadTag() == kTagOfModel && fields.ReadVarint32(&size) &&
                     size <= kSmallMessageBytes &&
                     fields.ReadString(&model, static_cast<int>(size));
  return found ? model : "";
}

// A call whose handler runs on one of gRPC's threads, and blocks it to read and write.
class BlockingCall final : public Call {
 public:
  BlockingCall(Host& host, Lane lane, grpc::ServerContext& context, ByteStream& stream)
      : Call(host, lane), context_(context), stream_(stream), deadline_(context) {
    place().set_interrupt(InterruptFor(context));
  }

  const Deadline& deadline() const { return deadline_; }
  bool HasExpired() const override { return deadline_.MayHavePassedForCaller(); }

 private:
  bool Receive(ByteBuffer& bytes) override {
    return Await(Wait::kForRequest, [&] { return stream_.Read(&bytes); });
  }
  // A small last message leaves with the status. A large one must be gone before the call's memory
  // counts as free.
  bool Send(const ByteBuffer& bytes, bool last) override {
    if (!last || bytes.Length() > kSmallMessageBytes)
      return Await(WaitToSend(bytes.Length()), [&] { return stream_.Write(bytes); });
    stream_.WriteLast(bytes, {});
    return true;
  }
  bool IsCancelled() const override { return context_.IsCancelled() || deadline_.HasPassed(); }

  template <typename Transfer>
  bool Await(Wait wait, Transfer transfer) {
    place().AwaitCaller(wait);
    const bool done = transfer();
    if (!place().Resume()) FailAsInterrupted();
    return done;
  }

  grpc::ServerContext& context_;
  ByteStream& stream_;
  Deadline deadline_;
};

}  // namespace

std::string_view AuthorizationIn(
    const std::multimap<grpc::string_ref, grpc::string_ref>& metadata) {
  const auto found = metadata.find("authorization");
  return found == metadata.end() ? ""
                                 : std::string_view(found->second.data(), found->second.size());
}

bool WindowsMayGrow(const Options& options) { return options.memory >= size_t{1} << 30; }

grpc::Status ServeBlocking(Gate& gate, const Gate::Route& route, grpc::ServerContext& context,
                           ByteStream& stream) {
  Gate::Visit visit(gate, route);
  BlockingCall call(gate.host(), route.lane, context, stream);
  return StatusOf(
      visit.Run(AuthorizationIn(context.client_metadata()), call, [&] { route.run(call); }),
      call.deadline());
}

// Keeps itself, and so its memory, until its reply has left.
class FeatureCalls::Reactor final : public QueuedCall, public ByteReactor {
 public:
  Reactor(FeatureCalls& calls, const Gate::Route& route, grpc::CallbackServerContext& context)
      : QueuedCall(calls.gate_.host()),
        calls_(calls),
        context_(context),
        deadline_(context),
        visit_(calls.gate_, route),
        request_bytes_(calls.waiting_bytes_) {
    place().set_interrupt(InterruptFor(context));
  }

  void Begin(std::shared_ptr<Reactor> self, std::string_view authorization) try {
    self_ = std::move(self);
    visit_.Enter(authorization, *this);
    calls_.RequireProspects();
    place().AwaitCaller(Wait::kForRequest);
    calls_.reading_.Await([this](uint64_t turn) {
      turn_ = turn;
      StartRead(&request_buffer_);
    });
  } catch (...) {
    Finish(std::current_exception());
  }

  void Finish(const std::exception_ptr& failure) override {
    request_buffer_.Clear();
    request_bytes_.ShrinkTo(0);
    const std::optional<Error> error = visit_.End(failure, *this);
    const grpc::Status status = StatusOf(error, deadline_);
    if (!error) {
      place().AwaitCaller(WaitToSend(reply_.Length()));
      return StartWriteAndFinish(&reply_, {}, status);
    }
    place().Leave();
    error->kind() == ErrorKind::kBusy ? Refuse(status) : ByteReactor::Finish(status);
  }

  bool HasExpired() const override { return deadline_.MayHavePassedForCaller(); }

 private:
  void Refuse(const grpc::Status& status) {
    constexpr size_t kCallBytes = 14 << 10;
    ForgetRequest();
    // A request that has arrived would lie in gRPC's buffers for as long as its refusal is held.
    const bool unread = turn_ == 0;
    dropping_ = unread && calls_.RequestsArriveUnasked() && calls_.refusals_.InStorm();
    const size_t bytes = kCallBytes + (unread && !dropping_ ? kFixedWindowBytes : 0);
    if (dropping_) {
      place().set_interrupt(InterruptFor(context_));
      place().Take(calls_.gate_.refused());
      place().AwaitCaller(Wait::kForRequest);
      StartRead(&request_buffer_);
    }
    // The caller should hear the reason before its deadline.
    calls_.refusals_.Send(bytes, TimeToDeadline(context_) / 2,
                          [this, status] { ByteReactor::Finish(status); });
  }

  void OnReadDone(bool ok) override try {
    const size_t bytes = request_buffer_.Length();
    if (ok) calls_.NoteSize(bytes);
    if (dropping_) {
      place().Leave();
      return request_buffer_.Clear();
    }
    calls_.reading_.End(turn_);
    if (!place().Resume()) FailAsInterrupted();
    // gRPC may report the failed read before the cancellation that caused it.
    if (!ok)
      Fail(cancelled_ || HasExpired() ? ErrorKind::kCancelled : ErrorKind::kInvalidArgument,
           "the call is empty: it has no request");
    if (bytes > kSmallMessageBytes) {
      // Alone, a request may have all of it.
      request_bytes_.Add(std::min(bytes, calls_.waiting_bytes_.limit()), "the queue");
      calls_.other_calls_.Add(self_, ModelNamedIn(request_buffer_));
    } else if (!calls_.small_calls_.IsEmpty() || !AnswerIfQuick(*this)) {
      calls_.small_calls_.Add(self_);
    }
  } catch (...) {
    Finish(std::current_exception());
  }
  void OnCancel() override { cancelled_ = true; }
  void OnDone() override {
    // A worker may keep this object for longer than gRPC's server lasts.
    place().Leave();
    std::exchange(self_, nullptr);
  }

  bool Receive(ByteBuffer& bytes) override {
    bytes.Swap(&request_buffer_);
    return true;
  }
  bool Send(const ByteBuffer& bytes, bool /*last*/) override {
    reply_ = bytes;
    return true;
  }
  bool IsCancelled() const override { return cancelled_; }

  FeatureCalls& calls_;
  grpc::CallbackServerContext& context_;
  Deadline deadline_;
  Gate::Visit visit_;
  Budget::Share request_bytes_;
  std::shared_ptr<Reactor> self_;
  uint64_t turn_ = 0;
  bool dropping_ = false;
  ByteBuffer request_buffer_;
  ByteBuffer reply_;
  std::atomic<bool> cancelled_ = false;
};

FeatureCalls::FeatureCalls(const Options& options, Gate& gate)
    : gate_(gate),
      windows_may_grow_(WindowsMayGrow(options)),
      waiting_bytes_(MemoryForTransport(options) / 4, "memory", "memory"),
      refusals_(MemoryForTransport(options) / 2),
      other_calls_(2 * options.threads + 2, gate.metrics()),
      small_calls_(options.threads, gate.metrics(), other_calls_) {
  NoteSize(0);
}

void FeatureCalls::NoteSize(size_t bytes) {
  // Large ones may come at any time.
  constexpr size_t kLeastAssumed = 1 << 20;
  recent_bytes_ = std::max(bytes, recent_bytes_ - recent_bytes_ / 64);
  const size_t assumed = std::max<size_t>(recent_bytes_, kLeastAssumed);
  reading_.set_at_once(std::max<size_t>(2, waiting_bytes_.limit() / assumed));
}

// Otherwise a large request would wait for its turn to be read, only to be refused then.
void FeatureCalls::RequireProspects() const {
  constexpr size_t kAlwaysWelcome = 16;
  // A call that has sent nothing for this long is unlikely to need room soon.
  constexpr auto kPatience = std::chrono::seconds(2);
  const auto too_many = [this](size_t calls) {
    return calls > kAlwaysWelcome && calls * recent_bytes_ > waiting_bytes_.limit();
  };
  const Places& lane = gate_.PlacesOf(Lane::kFeatureQueue);
  if (too_many(lane.Open()) && too_many(lane.Lively(kPatience)))
    Fail(ErrorKind::kBusy, "the server is busy with large requests; try again shortly");
}

bool FeatureCalls::RequestsArriveUnasked() const {
  return windows_may_grow_ || recent_bytes_ <= kFixedWindowBytes;
}

ByteReactor* FeatureCalls::Begin(const Gate::Route& route, grpc::CallbackServerContext& context) {
  const auto reactor = std::make_shared<Reactor>(*this, route, context);
  reactor->Begin(reactor, AuthorizationIn(context.client_metadata()));
  return reactor.get();
}

}  // namespace rbm::server
