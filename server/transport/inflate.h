#pragma once

#include <functional>
#include <string_view>

namespace rbm::server {

// Unpacks a body in gzip's or zlib's format. It gives the bytes in small pieces, so that `take` can
// stop a body that grows too large, by throwing. Throws if the body is damaged or cut short.
void Inflate(std::string_view packed, const std::function<void(std::string_view)>& take);

}  // namespace rbm::server
