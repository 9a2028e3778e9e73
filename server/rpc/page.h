#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

namespace rbm::server {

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
