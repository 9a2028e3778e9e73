#include "server/rpc/call.h"

#include "proto/wire/bytes.h"

namespace rbm::server {
namespace {

using Clock = std::chrono::steady_clock;

// Asking gRPC polls the connection, which costs more than a step of a small model.
constexpr auto kCheckInterval = std::chrono::milliseconds(5);

// An empty text cell takes two bytes of a message, and some 48 once it is parsed.
constexpr size_t kWorstGrowth = 25;
constexpr size_t kWorthMeasuring = 64 << 10;

}  // namespace

Call::Call(Host& host, Lane lane)
    : host_(host),
      lane_(lane),
      execution_(
          &host.pool, [this] { return MustEnd(); },
          lane == Lane::kTraining
              ? std::function([this] { return host_.priority.InferenceIsBusy(); })
              : nullptr),
      memory_(host.memory),
      next_check_(Clock::now() + kCheckInterval) {
  if (lane >= Lane::kInference) host.priority.NoteInference();
}

bool Call::MustEnd() {
  const Clock::time_point now = Clock::now();
  Clock::time_point due = next_check_;
  if (now >= due && next_check_.compare_exchange_strong(due, now + kCheckInterval)) {
    if (lane_ >= Lane::kInference) host_.priority.NoteInference();
    if (host_.aborting || IsCancelled()) cancelled_ = true;
  }
  return cancelled_;
}

std::string_view Call::ModelNameIn(std::string_view reference) {
  // Longer than any valid name, and short enough to keep.
  constexpr size_t kLongest = 256;
  return reference.substr(0, std::min(reference.find('@'), kLongest));
}

Places::Place::Wait Call::WaitToSend(size_t bytes) {
  using Wait = Places::Place::Wait;
  return bytes > kSmallMessageBytes ? Wait::kToSendLargeReply : Wait::kToSendReply;
}

bool Call::Read(google::protobuf::Message& message) {
  memory_.ShrinkTo(0);
  grpc::ByteBuffer bytes;
  if (!Receive(bytes)) {
    if (IsCancelled()) Fail(ErrorKind::kCancelled, "the stream was cut off");
    return false;
  }
  const size_t size = bytes.Length();
  memory_.Add(kWorstGrowth * size, "the request");
  if (!wire::Parse(bytes, message)) Reject("the request is no valid {}", message.GetTypeName());
  if (size > kWorthMeasuring) memory_.ShrinkTo(2 * message.SpaceUsedLong());
  return true;
}

void Call::ReadFirst(google::protobuf::Message& message) {
  if (!Read(message)) Reject("the call is empty: it has no request");
}

void Call::Write(const google::protobuf::Message& message, bool last) {
  if (!Send(wire::Serialize(message), last)) Fail(ErrorKind::kCancelled, "the caller has gone");
}

}  // namespace rbm::server
