#include "server/convert/trainer_record.h"

#include "server/convert/messages.h"

namespace rbm::server {
namespace {

using google::protobuf::RepeatedField;

// Every array of a state, with its field in the record. One list serves both directions.
// clang-format off
#define RBM_LEARNER_ARRAYS(X)                                                       \
  X(visible_means, visible_means) X(hidden_means, hidden_means)                     \
  X(weight_memory, weight_memory) X(visible_memory, visible_memory)                 \
  X(hidden_memory, hidden_memory) X(precision_memory, precision_memory)             \
  X(mean_weights, mean_weights) X(mean_visible_bias, mean_visible_bias)             \
  X(mean_hidden_bias, mean_hidden_bias) X(mean_precision, mean_precision)           \
  X(negative_phase.chains, chains) X(negative_phase.ladders.betas, betas)           \
  X(negative_phase.ladders.visible, ladder_states)                                  \
  X(negative_phase.ladders.occupants, occupants)                                    \
  X(negative_phase.ladders.accepted, accepted)                                      \
  X(negative_phase.ladders.attempted, attempted)
#define RBM_ONLINE_ARRAYS(X)                                                        \
  X(pending, pending) X(recent, recent) X(means.sums, sums) X(means.holes, holes)
// clang-format on
#define RBM_STORE(member, field) Store(state.member, *record.mutable_##field());
#define RBM_LOAD(member, field) Load(record.field(), state.member);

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

void Store(const Layer& layer, store::Layer& record) {
  for (const Group& group : layer.AllGroups()) {
    store::Layer::Group& added = *record.add_groups();
    added.set_type(static_cast<uint32_t>(group.type));
    added.set_size(group.size);
  }
  Store(layer.bias, *record.mutable_bias());
  Store(layer.precision, *record.mutable_precision());
}

Layer Load(const store::Layer& record) {
  Layer layer;
  for (const store::Layer::Group& group : record.groups())
    layer.Append(static_cast<UnitType>(group.type()), group.size());
  Load(record.bias(), layer.bias);
  Load(record.precision(), layer.precision);
  return layer;
}

void Store(const Rbm& rbm, store::Parameters& record) {
  Store(rbm.weights, *record.mutable_weights());
  Store(rbm.visible, *record.mutable_visible());
  Store(rbm.hidden, *record.mutable_hidden());
}

Rbm Load(const store::Parameters& record) {
  return {ToMatrix(ViewOf(record.weights())), Load(record.visible()), Load(record.hidden())};
}

void Store(const LearnerState& state, store::Learner& record) {
  record.set_steps(state.steps);
  Store(state.rbm, *record.mutable_rbm());
  RBM_LEARNER_ARRAYS(RBM_STORE)
}

LearnerState Load(const store::Learner& record) {
  LearnerState state;
  state.steps = record.steps();
  state.rbm = Load(record.rbm());
  RBM_LEARNER_ARRAYS(RBM_LOAD)
  return state;
}

void Store(const Checkpoint& point, store::Run::Point& record) {
  *record.mutable_scores() = ToMessage(point);
  record.set_uncertainty(point.uncertainty);
  record.set_mode_error(point.mode_error);
}

Checkpoint Load(const store::Run::Point& record) {
  const v1::Checkpoint& scores = record.scores();
  return {scores.updates(),
          scores.epochs(),
          scores.train_log_likelihood(),
          scores.has_valid_log_likelihood() ? std::optional(scores.valid_log_likelihood())
                                            : std::nullopt,
          record.uncertainty(),
          record.mode_error(),
          scores.has_valid_error() ? std::optional(scores.valid_error()) : std::nullopt};
}

void Store(const RunState& run, store::Run& record) {
  const TrainingSummary& summary = run.summary;
  record.set_updates(summary.updates);
  for (const Checkpoint& point : summary.curve) Store(point, *record.add_curve());
  if (summary.chosen) Store(*summary.chosen, *record.mutable_chosen());
  for (const Rbm& rbm : run.result) Store(rbm, *record.add_result());
  *record.mutable_diagnoses() = ToMessage(summary).diagnoses();
  Store(summary.swap_rates, *record.mutable_swap_rates());
  record.set_monitoring_seconds(run.monitoring_seconds);
  record.mutable_schedule()->Add(run.schedule.difficulty().begin(),
                                 run.schedule.difficulty().end());
  record.set_ended(run.ended);
}

RunState Load(const store::Run& record) {
  RunState run;
  TrainingSummary& summary = run.summary;
  summary.updates = record.updates();
  for (const store::Run::Point& point : record.curve()) summary.curve.push_back(Load(point));
  if (record.has_chosen()) summary.chosen = Load(record.chosen());
  for (const store::Parameters& rbm : record.result()) run.result.push_back(Load(rbm));
  for (const v1::Diagnosis& diagnosis : record.diagnoses())
    summary.diagnoses.push_back(
        {static_cast<Diagnosis::Kind>(diagnosis.kind()), diagnosis.message()});
  Load(record.swap_rates(), summary.swap_rates);
  run.monitoring_seconds = record.monitoring_seconds();
  Schedule::PerPiece difficulty{};
  std::copy_n(record.schedule().begin(),
              std::min<size_t>(record.schedule_size(), difficulty.size()), difficulty.begin());
  run.schedule = Schedule(difficulty);
  run.ended = record.ended();
  return run;
}

}  // namespace

store::Trainer ToRecord(const OnlineState& state) {
  store::Trainer record;
  *record.mutable_options() = ToMessage(state.options);
  record.set_rows_seen(state.rows_seen);
  record.set_counted_rows(state.means.rows);
  record.set_mature(state.mature);
  record.set_untrained(state.untrained);
  Store(state.learner, *record.mutable_learner());
  RBM_ONLINE_ARRAYS(RBM_STORE)
  return record;
}

OnlineState FromRecord(const store::Trainer& record) {
  OnlineState state;
  state.options = FromMessage(record.options());
  state.rows_seen = record.rows_seen();
  state.means.rows = record.counted_rows();
  state.mature = record.mature();
  state.untrained = record.untrained();
  state.learner = Load(record.learner());
  RBM_ONLINE_ARRAYS(RBM_LOAD)
  return state;
}

void Store(const TrainingProgress& progress, store::JobCheckpoint& record) {
  for (const RunState& run : *progress.runs) Store(run, *record.add_runs());
  for (const Learner& learner : *progress.learners) Store(learner.state(), *record.add_learners());
}

Resumption FromRecord(const store::JobCheckpoint& record) {
  Resumption earlier;
  for (const store::Run& run : record.runs()) earlier.runs.push_back(Load(run));
  for (const store::Learner& learner : record.learners()) earlier.learners.push_back(Load(learner));
  return earlier;
}

}  // namespace rbm::server
