#include "client/load.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "proto/wire/bytes.h"

namespace rbm {
namespace {

using Clock = std::chrono::steady_clock;

struct Caller {
  std::optional<grpc::ClientContext> context;
  grpc::ByteBuffer reply;
  grpc::Status status;
  Clock::time_point sent;
};

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double Quantile(std::vector<float>& values, double share) {
  if (values.empty()) return 0;
  const auto place = values.begin() + static_cast<ptrdiff_t>(share * (values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

}  // namespace

LoadResult ApplyLoad(const Client& client, const Load& load) {
  std::vector<grpc::ByteBuffer> requests(load.requests.size());
  std::ranges::transform(load.requests, requests.begin(), wire::BufferOf);
  const std::shared_ptr<grpc::ChannelInterface> channel = client.channel();
  grpc::GenericStub stub(channel);
  grpc::CompletionQueue ended;
  size_t sent = 0;
  const auto send = [&](Caller& caller) {
    constexpr auto kPatience = std::chrono::seconds(60);
    client.Authorize(caller.context.emplace());
    caller.context->set_deadline(std::chrono::system_clock::now() + kPatience);
    caller.sent = Clock::now();
    const auto call = stub.PrepareUnaryCall(&*caller.context, load.method,
                                            requests[sent++ % requests.size()], &ended);
    call->StartCall();
    call->Finish(&caller.reply, &caller.status, &caller);
  };

  const Clock::time_point began = Clock::now();
  std::vector<Caller> callers(load.callers);
  std::ranges::for_each(callers, send);
  std::vector<float> answers;
  std::vector<float> refusals;
  // The last refusals may be held for a while after the last answer.
  double seconds = load.seconds;
  grpc::Status failure;
  grpc::Status refusal;
  for (size_t waiting = callers.size(); waiting != 0;) {
    void* tag = nullptr;
    bool ok = false;
    ended.Next(&tag, &ok);
    Caller& caller = *static_cast<Caller*>(tag);
    const bool refused = caller.status.error_code() == grpc::RESOURCE_EXHAUSTED ||
                         caller.status.error_code() == grpc::UNAVAILABLE;
    if (!caller.status.ok()) (refused ? refusal : failure) = caller.status;
    (refused ? refusals : answers).push_back(static_cast<float>(SecondsSince(caller.sent)));
    if (!refused) seconds = std::max(seconds, SecondsSince(began));
    if (failure.ok() && SecondsSince(began) < load.seconds) {
      send(caller);
    } else {
      --waiting;
    }
  }
  client.Check(answers.empty() ? refusal : failure);
  return {answers.size() / seconds, Quantile(answers, 0.5), Quantile(answers, 0.99),
          refusals.size(), Quantile(refusals, 0.99)};
}

}  // namespace rbm
