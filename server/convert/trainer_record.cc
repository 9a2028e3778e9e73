#include "server/convert/trainer_record.h"

#include "server/convert/messages.h"

namespace rbm::server {
namespace {

using google::protobuf::RepeatedField;

template <typename Value>
void Store(const std::vector<Value>& values, RepeatedField<Value>* field) {
  field->Add(values.begin(), values.end());
}

void Store(const Matrix& matrix, RepeatedField<float>* field) {
  field->Reserve(matrix.rows() * matrix.cols());
  for (size_t r = 0; r < matrix.rows(); ++r) field->Add(matrix.row(r).begin(), matrix.row(r).end());
}

void Store(const BitMatrix& bits, store::Bits* field) {
  const ConstBitsView view = bits.view();
  field->set_rows(view.rows);
  field->set_columns(view.cols);
  field->mutable_words()->Add(view.data, view.data + view.rows * view.words());
}

template <typename Value>
std::vector<Value> Load(const RepeatedField<Value>& field) {
  return {field.begin(), field.end()};
}

BitMatrix Load(const store::Bits& field) {
  return BitMatrix(ConstBitsView{field.words().data(), field.rows(), field.columns()});
}

}  // namespace

store::Trainer ToRecord(const OnlineState& state) {
  store::Trainer record;
  *record.mutable_options() = ToMessage(state.options);
  Store(state.pending, record.mutable_pending());
  record.set_rows_seen(state.rows_seen);
  record.set_mature(state.mature);
  record.set_untrained(state.untrained);
  Store(state.column_sums, record.mutable_column_sums());
  record.set_summed_rows(state.summed_rows);

  const LearnerState& learner = state.learner;
  record.set_steps(learner.steps);
  Store(learner.rbm.weights, record.mutable_weights());
  Store(learner.rbm.visible.bias, record.mutable_visible_bias());
  Store(learner.rbm.hidden.bias, record.mutable_hidden_bias());
  Store(learner.visible_rates, record.mutable_visible_rates());
  Store(learner.hidden_rates, record.mutable_hidden_rates());
  Store(learner.weight_memory, record.mutable_weight_memory());
  Store(learner.visible_memory, record.mutable_visible_memory());
  Store(learner.hidden_memory, record.mutable_hidden_memory());
  Store(learner.mean_weights, record.mutable_mean_weights());
  Store(learner.mean_visible_bias, record.mutable_mean_visible_bias());
  Store(learner.mean_hidden_bias, record.mutable_mean_hidden_bias());

  const Ladders& ladders = learner.negative_phase.ladders;
  Store(learner.negative_phase.chains, record.mutable_chains());
  Store(ladders.betas, record.mutable_betas());
  Store(ladders.visible, record.mutable_ladder_states());
  Store(ladders.occupants, record.mutable_occupants());
  Store(ladders.accepted, record.mutable_accepted());
  Store(ladders.attempted, record.mutable_attempted());
  return record;
}

OnlineState FromRecord(const store::Trainer& record) {
  OnlineState state;
  state.options = FromMessage(record.options());
  state.pending = Load(record.pending());
  state.rows_seen = record.rows_seen();
  state.mature = record.mature();
  state.untrained = record.untrained();
  state.column_sums = Load(record.column_sums());
  state.summed_rows = record.summed_rows();

  const size_t visible = record.visible_bias_size();
  const size_t hidden = record.hidden_bias_size();
  const auto load_matrix = [&](const RepeatedField<float>& field) {
    return Matrix(ConstMatrixView{field.data(), visible, hidden, hidden});
  };
  LearnerState& learner = state.learner;
  learner.steps = record.steps();
  learner.rbm = Rbm(load_matrix(record.weights()), {Load(record.visible_bias())},
                    {Load(record.hidden_bias())});
  learner.visible_rates = Load(record.visible_rates());
  learner.hidden_rates = Load(record.hidden_rates());
  learner.weight_memory = load_matrix(record.weight_memory());
  learner.visible_memory = Load(record.visible_memory());
  learner.hidden_memory = Load(record.hidden_memory());
  learner.mean_weights = load_matrix(record.mean_weights());
  learner.mean_visible_bias = Load(record.mean_visible_bias());
  learner.mean_hidden_bias = Load(record.mean_hidden_bias());

  Ladders& ladders = learner.negative_phase.ladders;
  learner.negative_phase.chains = Load(record.chains());
  ladders.betas = Load(record.betas());
  ladders.visible = Load(record.ladder_states());
  ladders.occupants = Load(record.occupants());
  ladders.accepted = Load(record.accepted());
  ladders.attempted = Load(record.attempted());
  return state;
}

}  // namespace rbm::server
