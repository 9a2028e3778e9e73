#include "server/rpc/page.h"

#include <charconv>

#include "core/base/checksum.h"
#include "core/base/error.h"

namespace rbm::server {
namespace {

[[noreturn]] void RejectToken() { Reject("the page token is not one that this list gave"); }

}  // namespace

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
