#pragma once

// What all handlers share.

#include <grpcpp/server_context.h>

#include <functional>

#include "core/io/checksum.h"
#include "server/host.h"

namespace rbm::server {

// Runs a handler's body, and turns whatever it throws into a status. The execution ends when the
// call is cancelled or past its deadline.
grpc::Status Handle(Host& host, grpc::ServerContext* context,
                    const std::function<void(const Execution&)>& body);

// At the end of a client's stream, throws unless the client closed it in good order.
void RequireWholeStream(grpc::ServerContext* context);

// Of everything in the request. A request without an id needs none.
template <typename Request>
store::Receipt ReceiptFor(const Request& request) {
  store::Receipt receipt;
  receipt.set_request_id(request.request_id());
  if (!request.request_id().empty()) receipt.set_fingerprint(Checksum(request.SerializeAsString()));
  return receipt;
}

// One page of a list.
class Page {
 public:
  template <typename Request>
  explicit Page(const Request& request) : Page(request.page_size(), request.page_token()) {}

  // The key of the last item on the page before, or "".
  const std::string& after() const { return after_; }
  uint64_t after_number(uint64_t on_first_page) const;
  // One more than fits, which shows whether another page follows.
  size_t items_to_fetch() const { return size_ + 1; }

  // Drops that extra item, and returns the next page's token or "".
  template <typename Item, typename KeyOf>
  std::string Finish(std::vector<Item>& items, KeyOf key_of) const {
    if (items.size() <= size_) return "";
    items.resize(size_);
    return TokenFor(fmt::format("{}", std::invoke(key_of, items.back())));
  }

 private:
  Page(int size, const std::string& token);
  static std::string TokenFor(const std::string& key);

  size_t size_;
  std::string after_;
};

}  // namespace rbm::server
