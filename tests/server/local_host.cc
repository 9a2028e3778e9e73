#include "tests/server/local_host.h"

#include <google/protobuf/text_format.h>

#include "proto/wire/bytes.h"

namespace rbm::test {
namespace {

namespace pb = google::protobuf;

const server::Gate::Route& RouteNamed(const server::Gate& gate, std::string_view method) {
  return *std::ranges::find(gate.routes(), method,
                            [](const auto& route) { return route.series.method; });
}

}  // namespace

LocalCall::LocalCall(server::Host& host, std::deque<std::string> requests,
                     std::chrono::milliseconds patience, Done done)
    : QueuedCall(host),
      requests_(std::move(requests)),
      deadline_(std::chrono::steady_clock::now() + patience),
      done_(std::move(done)) {}

bool LocalCall::Receive(grpc::ByteBuffer& bytes) {
  if (requests_.empty()) return false;
  bytes = wire::BufferOf(requests_.front());
  requests_.pop_front();
  return true;
}

bool LocalCall::Send(const grpc::ByteBuffer& bytes, bool /*last*/) {
  grpc::Slice whole;
  if (!bytes.DumpToSingleSlice(&whole).ok()) return false;
  replies.emplace_back(whole.begin(), whole.end());
  return true;
}

std::vector<std::string> LocalHost::CallWithBytes(std::string_view method, std::string request,
                                                  std::chrono::milliseconds patience) {
  const server::Gate::Route& route = RouteNamed(gate, method);
  LocalCall call(host, {std::move(request)}, patience);
  if (const auto error = server::Gate::Visit(gate, route).Run("", call, [&] { route.run(call); }))
    throw Error(*error);
  return std::move(call.replies);
}

std::string LocalHost::RequestOf(std::string_view method, const std::string& text) const {
  std::string name = RouteNamed(gate, method).path.substr(1);
  std::ranges::replace(name, '/', '.');
  const pb::Descriptor* type =
      pb::DescriptorPool::generated_pool()->FindMethodByName(name)->input_type();
  const std::unique_ptr<pb::Message> request(
      pb::MessageFactory::generated_factory()->GetPrototype(type)->New());
  if (!pb::TextFormat::ParseFromString(text, request.get())) throw std::logic_error(text);
  return request->SerializeAsString();
}

v1::Job LocalHost::AwaitJob(const std::string& id) {
  return Call<v1::WatchJobResponse>("WatchJob", fmt::format("id: '{}'", id)).job();
}

std::string Escaped(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("\\{:03o}", byte);
  return "'" + text + "'";
}

}  // namespace rbm::test
