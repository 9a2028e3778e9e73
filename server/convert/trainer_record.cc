#include "server/convert/trainer_record.h"

#include "server/convert/messages.h"

namespace rbm::server {
namespace {

using google::protobuf::RepeatedField;

// Every array of the state, with its field in the record. One list serves both directions.
#define RBM_ARRAYS(X)                                      \
  X(pending, pending)                                      \
  X(recent, recent)                                        \
  X(means.sums, sums)                                      \
  X(means.holes, holes)                                    \
  X(learner.rbm.weights, weights)                          \
  X(learner.rbm.visible.bias, visible_bias)                \
  X(learner.rbm.hidden.bias, hidden_bias)                  \
  X(learner.rbm.visible.precision, precision)              \
  X(learner.visible_means, visible_means)                  \
  X(learner.hidden_means, hidden_means)                    \
  X(learner.weight_memory, weight_memory)                  \
  X(learner.visible_memory, visible_memory)                \
  X(learner.hidden_memory, hidden_memory)                  \
  X(learner.precision_memory, precision_memory)            \
  X(learner.mean_weights, mean_weights)                    \
  X(learner.mean_visible_bias, mean_visible_bias)          \
  X(learner.mean_hidden_bias, mean_hidden_bias)            \
  X(learner.mean_precision, mean_precision)                \
  X(learner.negative_phase.chains, chains)                 \
  X(learner.negative_phase.ladders.betas, betas)           \
  X(learner.negative_phase.ladders.visible, ladder_states) \
  X(learner.negative_phase.ladders.occupants, occupants)   \
  X(learner.negative_phase.ladders.accepted, accepted)     \
  X(learner.negative_phase.ladders.attempted, attempted)

template <typename Value>
void Store(const std::vector<Value>& values, RepeatedField<Value>& field) {
  field.Add(values.begin(), values.end());
}

template <typename Rows>
void Store(const Rows& owner, store::Rows& field) {
  const RowsView rows = owner.view();
  field.set_rows(rows.rows());
  field.set_columns(rows.cols());
  field.set_packed(rows.packed());
  const ConstBitsView bits = rows.bits();
  field.mutable_words()->Add(bits.data, bits.data + bits.rows * bits.words());
  const ConstMatrixView floats = rows.floats();
  field.mutable_values()->Reserve(floats.rows * floats.cols);
  for (size_t r = 0; r < floats.rows; ++r)
    field.mutable_values()->Add(floats.row(r).begin(), floats.row(r).end());
}

template <typename Value>
void Load(const RepeatedField<Value>& field, std::vector<Value>& values) {
  values.assign(field.begin(), field.end());
}

RowsView ViewOf(const store::Rows& field) {
  if (field.packed()) return ConstBitsView{field.words().data(), field.rows(), field.columns()};
  return ConstMatrixView{field.values().data(), field.rows(), field.columns(), field.columns()};
}

void Load(const store::Rows& field, States& states) { states = States(ViewOf(field)); }
void Load(const store::Rows& field, Matrix& matrix) { matrix = ToMatrix(ViewOf(field)); }

}  // namespace

store::Trainer ToRecord(const OnlineState& state) {
  store::Trainer record;
  *record.mutable_options() = ToMessage(state.options);
  record.set_rows_seen(state.rows_seen);
  record.set_counted_rows(state.means.rows);
  record.set_mature(state.mature);
  record.set_untrained(state.untrained);
  record.set_steps(state.learner.steps);
#define RBM_STORE(member, field) Store(state.member, *record.mutable_##field());
  RBM_ARRAYS(RBM_STORE)
  return record;
}

OnlineState FromRecord(const store::Trainer& record, const Rbm& kinds) {
  OnlineState state;
  state.options = FromMessage(record.options());
  state.rows_seen = record.rows_seen();
  state.means.rows = record.counted_rows();
  state.mature = record.mature();
  state.untrained = record.untrained();
  state.learner.steps = record.steps();
  Rbm& rbm = state.learner.rbm;
  rbm.visible = kinds.visible;
  rbm.hidden = kinds.hidden;
#define RBM_LOAD(member, field) Load(record.field(), state.member);
  RBM_ARRAYS(RBM_LOAD)
  rbm.transposed = Transposed(rbm.weights);
  return state;
}

}  // namespace rbm::server
