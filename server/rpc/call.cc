#include "server/rpc/call.h"

#include <spdlog/spdlog.h>

#include <charconv>

#include "proto/wire/status.h"

namespace rbm::server {
namespace {

using Clock = std::chrono::steady_clock;

// Asking gRPC polls the connection, which costs more than a step of a small model.
class CancellationCheck {
 public:
  explicit CancellationCheck(grpc::ServerContext* context) : context_(context) {}

  bool Cancelled() {
    const Clock::time_point now = Clock::now();
    Clock::time_point due = due_;
    if (now >= due && due_.compare_exchange_strong(due, now + kInterval) &&
        context_->IsCancelled()) {
      cancelled_ = true;
    }
    return cancelled_;
  }

 private:
  static constexpr auto kInterval = std::chrono::milliseconds(5);

  grpc::ServerContext* context_;
  std::atomic<Clock::time_point> due_ = Clock::now() + kInterval;
  std::atomic<bool> cancelled_ = false;
};

[[noreturn]] void RejectToken() { Reject("the page token is not one that this list gave"); }

}  // namespace

grpc::Status Handle(Host& host, grpc::ServerContext* context,
                    const std::function<void(const Execution&)>& body) {
  try {
    CancellationCheck check(context);
    body(Execution(&host.pool, [&check] { return check.Cancelled(); }));
    return grpc::Status::OK;
  } catch (...) {
    const Error error = CurrentError();
    if (error.kind() == ErrorKind::kInternal || error.kind() == ErrorKind::kDataLoss) {
      spdlog::error("{}", error.what());
    }
    return {wire::CodeOf(error.kind()), error.what()};
  }
}

void RequireWholeStream(grpc::ServerContext* context) {
  if (context->IsCancelled()) Fail(ErrorKind::kCancelled, "the stream was cut off");
}

Page::Page(int size, const std::string& token) : size_(size == 0 ? 100 : std::min(size, 1000)) {
  if (size < 0) Reject("page_size must not be negative");
  if (token.empty()) return;
  after_ = token.substr(token.find('.') + 1);
  if (token != TokenFor(after_)) RejectToken();
}

std::string Page::TokenFor(const std::string& key) {
  return fmt::format("{:08x}.{}", static_cast<uint32_t>(Checksum(key)), key);
}

uint64_t Page::after_number(uint64_t on_first_page) const {
  uint64_t number = on_first_page;
  const char* end = after_.data() + after_.size();
  if (!after_.empty() && std::from_chars(after_.data(), end, number).ptr != end) RejectToken();
  return number;
}

}  // namespace rbm::server
