#include "server/convert/trainer_record.h"

#include "server/convert/messages.h"

namespace rbm::server {
namespace {

using google::protobuf::RepeatedField;

// Every array of a state, with its field in the record. One list serves both directions.
// clang-format off
#define RBM_OPTIMIZER_ARRAYS(X)                                                     \
  X(input_means, visible_means) X(output_means, hidden_means)                       \
  X(memory.weights, weight_memory) X(memory.input_bias, visible_memory)             \
  X(memory.output_bias, hidden_memory) X(memory.input_precision, precision_memory)  \
  X(mean.weights, mean_weights) X(mean.input_bias, mean_visible_bias)               \
  X(mean.output_bias, mean_hidden_bias) X(mean.input_precision, mean_precision)
#define RBM_CHAIN_ARRAYS(X)                                                         \
  X(chains, chains) X(ladders.betas, betas) X(ladders.visible, ladder_states)       \
  X(ladders.occupants, occupants) X(ladders.accepted, accepted) X(ladders.attempted, attempted)
#define RBM_ONLINE_ARRAYS(X)                                                        \
  X(pending, pending) X(recent, recent) X(means.sums, sums) X(means.holes, holes)  \
  X(clusters.means, cluster_means) X(clusters.shares, cluster_shares)               \
  X(clusters.variances, cluster_variances)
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

void Store(const Parameters& values, store::Parameters& record) {
  Store(values.weights, *record.mutable_weights());
  Store(values.input_bias, *record.mutable_visible()->mutable_bias());
  Store(values.input_precision, *record.mutable_visible()->mutable_precision());
  Store(values.output_bias, *record.mutable_hidden()->mutable_bias());
}

Parameters Load(const store::Parameters& record) {
  const Layer input = Load(record.visible());
  return {ToMatrix(ViewOf(record.weights())), input.bias, input.precision,
          Load(record.hidden()).bias};
}

void Store(const OptimizerState& state, store::Learner& record) { RBM_OPTIMIZER_ARRAYS(RBM_STORE) }
void Load(const store::Learner& record, OptimizerState& state) { RBM_OPTIMIZER_ARRAYS(RBM_LOAD) }

void Store(const Rbm& rbm, store::Parameters& record) {
  Store(rbm.weights, *record.mutable_weights());
  Store(rbm.visible, *record.mutable_visible());
  Store(rbm.hidden, *record.mutable_hidden());
}

Rbm LoadRbm(const store::Parameters& record) {
  return {ToMatrix(ViewOf(record.weights())), Load(record.visible()), Load(record.hidden())};
}

void Store(const NegativePhase& state, store::Learner& record) {
  RBM_CHAIN_ARRAYS(RBM_STORE)
  record.set_jump_rate(state.jump_rate);
  const auto& [rung, reservoir, age, swap_rate, rate_factor] = state.trajectory;
  if (reservoir.rows() == 0) return;
  store::Learner::Trajectory& stored = *record.mutable_trajectory();
  Store(rung, *stored.mutable_rung());
  Store(reservoir, *stored.mutable_reservoir());
  stored.set_age(age);
  stored.set_swap_rate(swap_rate);
  stored.set_rate_factor(rate_factor);
}

void Load(const store::Learner& record, NegativePhase& state) {
  RBM_CHAIN_ARRAYS(RBM_LOAD)
  state.jump_rate = record.jump_rate();
  if (!record.has_trajectory()) return;
  const store::Learner::Trajectory& stored = record.trajectory();
  state.trajectory = {LoadRbm(stored.rung()), States(ViewOf(stored.reservoir())), stored.age(),
                      stored.swap_rate(), stored.rate_factor()};
}

void Store(const CurvePoint& point, store::Run::Point& record) {
  *record.mutable_scores() = ToMessage(point);
  record.set_uncertainty(point.uncertainty);
  record.set_mode_error(point.mode_error);
}

CurvePoint Load(const store::Run::Point& record) {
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
  for (const CurvePoint& point : summary.curve) Store(point, *record.add_curve());
  if (summary.chosen) Store(*summary.chosen, *record.mutable_chosen());
  for (const Parameters& values : run.result) Store(values, *record.add_result());
  *record.mutable_diagnoses() = ToMessage(summary).diagnoses();
  Store(summary.swap_rates, *record.mutable_swap_rates());
  record.set_monitoring_seconds(run.monitoring_seconds);
  record.mutable_schedule()->Add(run.schedule.difficulty().begin(),
                                 run.schedule.difficulty().end());
  record.set_plan(run.plan);
  record.set_ended(run.ended);
}

RunState Load(const store::Run& record) {
  RunState run;
  TrainingSummary& summary = run.summary;
  summary.updates = record.updates();
  for (const store::Run::Point& point : record.curve()) summary.curve.push_back(Load(point));
  if (record.has_chosen()) summary.chosen = Load(record.chosen());
  for (const store::Parameters& values : record.result()) run.result.push_back(Load(values));
  for (const v1::Diagnosis& diagnosis : record.diagnoses())
    summary.diagnoses.push_back(
        {static_cast<Diagnosis::Kind>(diagnosis.kind()), diagnosis.message()});
  Load(record.swap_rates(), summary.swap_rates);
  run.monitoring_seconds = record.monitoring_seconds();
  Schedule::PerPiece difficulty{};
  std::copy_n(record.schedule().begin(),
              std::min<size_t>(record.schedule_size(), difficulty.size()), difficulty.begin());
  run.schedule = Schedule(difficulty);
  run.plan = record.plan();
  run.ended = record.ended();
  return run;
}

}  // namespace

store::Trainer ToRecord(const OnlineState& state) {
  store::Trainer record;
  *record.mutable_options() = wire::ToMessage(state.options);
  record.set_rows_seen(state.rows_seen);
  record.set_counted_rows(state.means.rows);
  record.set_clustered_rows(state.clustered_rows);
  record.set_mature(state.mature);
  record.set_untrained(state.untrained);
  store::Learner& learner = *record.mutable_learner();
  learner.set_steps(state.steps);
  Store(state.rbm.layers, *learner.mutable_rbm());
  Store(state.rbm.state, learner);
  Store(state.chains, learner);
  RBM_ONLINE_ARRAYS(RBM_STORE)
  return record;
}

OnlineState FromRecord(const store::Trainer& record) {
  const store::Learner& learner = record.learner();
  OnlineState state{wire::FromMessage(record.options()),
                    {LoadRbm(learner.rbm()), OptimizerState()}};
  Load(learner, state.rbm.state);
  Load(learner, state.chains);
  state.steps = learner.steps();
  state.rows_seen = record.rows_seen();
  state.means.rows = record.counted_rows();
  state.clustered_rows = record.clustered_rows();
  state.mature = record.mature();
  state.untrained = record.untrained();
  RBM_ONLINE_ARRAYS(RBM_LOAD)
  return state;
}

void Store(const TrainingProgress& progress, store::JobCheckpoint& record) {
  for (const RunState& run : *progress.runs) Store(run, *record.add_runs());
  for (const ParameterBlock& block : progress.objective->Blocks()) {
    store::Learner& learner = *record.add_learners();
    Store(block.Current(), *learner.mutable_rbm());
    Store(block.state, learner);
  }
  Store(progress.objective->chains, *record.mutable_learners(0));
}

Checkpoint FromRecord(const store::JobCheckpoint& record) {
  Checkpoint earlier;
  for (const store::Run& run : record.runs()) earlier.runs.push_back(Load(run));
  for (const store::Learner& learner : record.learners()) {
    earlier.parameters.push_back(Load(learner.rbm()));
    Load(learner, earlier.optimizer.emplace_back());
  }
  if (!record.learners().empty()) Load(record.learners(0), earlier.chains);
  return earlier;
}

}  // namespace rbm::server
