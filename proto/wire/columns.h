#pragma once

#include "core/table/columns.h"
#include "rbm/v1/columns.pb.h"

namespace rbm::wire {

// Unchecked: LayerOf() does that.
ImageShape FromMessage(const v1::ImageShape& message);
v1::ImageShape ToMessage(const ImageShape& shape);

Columns FromMessage(const v1::Columns& message);
v1::Columns ToMessage(const Columns& columns);

// Columns and TableTraits have one field for either base of LIBSVM indices.
template <typename Message>
std::optional<bool> ZeroBasedIn(const Message& message) {
  if (!message.zero_based() && !message.one_based()) return std::nullopt;
  return message.zero_based();
}

template <typename Message>
void SetZeroBased(std::optional<bool> zero_based, Message& message) {
  message.set_zero_based(zero_based == true);
  if (zero_based == false) message.set_one_based(true);
}

}  // namespace rbm::wire
