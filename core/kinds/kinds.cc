// The list of kinds.

#include "core/kinds/kind.h"

namespace rbm {

const Kind& RbmKind();
const Kind& DbnKind();
const Kind& AutoencoderKind();
const Kind& DbmKind();
const Kind& BmKind();
const Kind& RatingsKind();
const Kind& ConvKind();

std::span<const Kind* const> AllKinds() {
  static const std::array all{&RbmKind(), &DbnKind(),     &AutoencoderKind(), &DbmKind(),
                              &BmKind(),  &RatingsKind(), &ConvKind()};
  return all;
}

const Kind& KindNamed(std::string_view name) {
  for (const Kind* kind : AllKinds()) {
    if (name.empty() || kind->name == name) return *kind;
  }
  Reject("the kind of model {} is not known", Quote(name));
}

const Kind& KindNumbered(int number) {
  for (const Kind* kind : AllKinds()) {
    if (kind->number == number) return *kind;
  }
  Reject("the kind of model is not known");
}

}  // namespace rbm
