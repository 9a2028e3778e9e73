#pragma once

#include <cstdint>
#include <string_view>

namespace rbm {

// XXH3. To cover several pieces, pass each one's result to the next as `earlier`.
uint64_t Checksum(std::string_view bytes, uint64_t earlier = 0);

}  // namespace rbm
