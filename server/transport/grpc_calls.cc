#include "server/transport/grpc_calls.h"

#include "proto/wire/status.h"

namespace rbm::server {
namespace {

using grpc::ByteBuffer;

constexpr size_t kSmallMessageBytes = 16 << 10;

bool HasExpired(const grpc::ServerContextBase& context) {
  return std::chrono::system_clock::now() >= context.deadline();
}

grpc::Status StatusOf(const std::optional<Error>& error, const grpc::ServerContextBase& context) {
  if (!error) return grpc::Status::OK;
  // This may arrive before the caller's own timer fires, so it says what that would.
  if (HasExpired(context)) return {grpc::DEADLINE_EXCEEDED, "Deadline Exceeded"};
  return {wire::CodeOf(error->kind()), error->what()};
}

class BlockingCall final : public Call {
 public:
  BlockingCall(Host& host, Lane lane, grpc::ServerContext& context, ByteStream& stream)
      : Call(host, lane), context_(context), stream_(stream) {}

 private:
  bool Receive(ByteBuffer& bytes) override { return stream_.Read(&bytes); }
  // A small last message leaves with the status. A large one must be gone before the call's memory
  // counts as free.
  bool Send(const ByteBuffer& bytes, bool last) override {
    if (!last || bytes.Length() > kSmallMessageBytes) return stream_.Write(bytes);
    stream_.WriteLast(bytes, {});
    return true;
  }
  bool IsCancelled() const override { return context_.IsCancelled() || HasExpired(context_); }

  grpc::ServerContext& context_;
  ByteStream& stream_;
};

}  // namespace

std::string_view AuthorizationIn(
    const std::multimap<grpc::string_ref, grpc::string_ref>& metadata) {
  const auto found = metadata.find("authorization");
  return found == metadata.end() ? ""
                                 : std::string_view(found->second.data(), found->second.size());
}

grpc::Status ServeBlocking(Gate& gate, const Gate::Route& route, grpc::ServerContext& context,
                           ByteStream& stream) {
  Gate::Visit visit(gate, route);
  BlockingCall call(gate.host(), route.lane, context, stream);
  return StatusOf(
      visit.Run(AuthorizationIn(context.client_metadata()), call, [&] { route.run(call); }),
      context);
}

// Keeps itself, and so its memory and its place, until its reply has left.
class FeatureCalls::Reactor final : public QueuedCall, public ByteReactor {
 public:
  Reactor(FeatureCalls& calls, const Gate::Route& route, const grpc::CallbackServerContext& context)
      : QueuedCall(calls.gate_.host()),
        calls_(calls),
        context_(context),
        visit_(calls.gate_, route),
        request_bytes_(calls.waiting_bytes_) {}

  void Begin(std::shared_ptr<Reactor> self, std::string_view authorization) try {
    self_ = std::move(self);
    visit_.Enter(authorization);
    calls_.RequireProspects();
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
    const grpc::Status status = StatusOf(visit_.End(failure, rows()), context_);
    status.ok() ? StartWriteAndFinish(&reply_, {}, status) : ByteReactor::Finish(status);
  }

 private:
  void OnReadDone(bool ok) override try {
    calls_.NoteSize(request_buffer_.Length());
    calls_.reading_.End(turn_);
    if (!ok)
      Fail(cancelled_ ? ErrorKind::kCancelled : ErrorKind::kInvalidArgument,
           "the call is empty: it has no request");
    const size_t bytes = request_buffer_.Length();
    const bool small = bytes <= kSmallMessageBytes;
    // Alone, a request may have all of it.
    if (!small) request_bytes_.Add(std::min(bytes, calls_.waiting_bytes_.limit()), "the queue");
    if (small && calls_.small_calls_.IsEmpty() && AnswerIfQuick(*this)) return;
    (small ? calls_.small_calls_ : calls_.other_calls_).Add(self_);
  } catch (...) {
    Finish(std::current_exception());
  }
  void OnCancel() override { cancelled_ = true; }
  void OnDone() override { std::exchange(self_, nullptr); }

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
  const grpc::CallbackServerContext& context_;
  Gate::Visit visit_;
  Budget::Share request_bytes_;
  std::shared_ptr<Reactor> self_;
  uint64_t turn_ = 0;
  ByteBuffer request_buffer_;
  ByteBuffer reply_;
  std::atomic<bool> cancelled_ = false;
};

FeatureCalls::FeatureCalls(const Options& options, Gate& gate)
    : gate_(gate),
      waiting_bytes_(MemoryForTransport(options) / 4, "memory", "--memory"),
      other_calls_(2 * options.threads + 2, gate.metrics()),
      small_calls_(options.threads, gate.metrics(), &other_calls_) {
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
  const size_t calls = gate_.InFlight(Lane::kFeatureQueue);
  if (calls > kAlwaysWelcome && calls * recent_bytes_ > waiting_bytes_.limit())
    Fail(ErrorKind::kBusy,
         "the server is busy with large requests; try again shortly, or raise --memory");
}

ByteReactor* FeatureCalls::Begin(const Gate::Route& route, grpc::CallbackServerContext& context) {
  const auto reactor = std::make_shared<Reactor>(*this, route, context);
  reactor->Begin(reactor, AuthorizationIn(context.client_metadata()));
  return reactor.get();
}

}  // namespace rbm::server
