#include "core/layers/stack.h"

namespace rbm {

Stack StackOf(std::span<const Rbm> rbms) {
  Stack stack;
  for (const Rbm& rbm : rbms) stack.push_back(&rbm);
  return stack;
}

void Pass(const Stack& stack, Side towards, RowsView given, const Outputs& outputs,
          const Execution& execution) {
  Matrix carried;
  for (size_t done = 1; done <= stack.size(); ++done) {
    const Rbm& rbm = *stack[towards == Side::kHidden ? done - 1 : stack.size() - done];
    if (done == stack.size()) return Infer(rbm, towards, given, outputs, execution);
    execution.ThrowIfCancelled();
    Matrix means(given.rows(), rbm.layer(towards).size());
    Infer(rbm, towards, given, {.means = means.view()}, execution);
    carried = std::move(means);
    given = carried.view();
  }
}

}  // namespace rbm
