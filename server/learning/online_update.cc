#include "server/learning/online_update.h"

#include "core/train/recipe.h"
#include "server/convert/messages.h"
#include "server/convert/trainer_record.h"

namespace rbm::server {
namespace {

// What was given once stays, unless it belongs to a sampler or an optimizer that is being replaced.
TrainingOptions Merged(v1::TrainingOptions options, const v1::TrainingOptions& given) {
  if (!given.label_column().empty()) Reject("an online update takes no labels");
  if (given.sampler() != v1::SAMPLER_UNSPECIFIED && given.sampler() != options.sampler()) {
    options.clear_chains();
    options.clear_temperatures();
  }
  if (given.optimizer() != v1::OPTIMIZER_UNSPECIFIED && given.optimizer() != options.optimizer()) {
    options.clear_learning_rate();
    options.clear_momentum();
  }
  options.MergeFrom(given);
  return wire::FromMessage(options);
}

// A new run keeps the seed and the regularization that the version was trained with.
v1::TrainingOptions InheritedBy(const Snapshot& snapshot) {
  const v1::TrainingOptions earlier = SummaryFromJson(snapshot.training).options();
  v1::TrainingOptions options;
  options.set_seed(earlier.has_seed() ? earlier.seed() : FreshSeed());
  if (earlier.has_weight_decay()) options.set_weight_decay(earlier.weight_decay());
  if (earlier.has_l1()) options.set_l1(earlier.l1());
  if (earlier.has_sparsity_target()) options.set_sparsity_target(earlier.sparsity_target());
  return options;
}

}  // namespace

OnlineUpdate::OnlineUpdate(const ModelWriter& writer, const v1::TrainingOptions& given,
                           Budget& memory)
    : parent_(writer.Current()),
      start_(parent_->model),
      parent_bytes_(parent_->memory.bytes() - writer.PreloadedBytes()),
      memory_(memory) {
  CheckOnline(wire::FromMessage(given), &start_);
  CheckSameColumns(wire::ColumnOptionsOf(given), start_.columns);
  Reserve({}, start_.visible(), start_.hidden());
  if (const std::optional<store::Trainer> record = writer.Trainer()) {
    const TrainingOptions options = Merged(record->options(), given);
    CheckOnline(options, &start_);
    trainer_.emplace(FromRecord(*record), options);
  } else {
    const bool untrained =
        FindVersion(writer.Manifest(), parent_->number)->source() == v1::Version::SOURCE_CREATED;
    trainer_.emplace(StartOnline(start_, untrained, Merged(InheritedBy(*parent_), given)));
  }
  // The chains are counted once their number is known, which is before they are made.
  Reserve(trainer_->settings(), start_.visible(), start_.hidden());
}

OnlineUpdate::OnlineUpdate(Columns columns, const Layer& visible, const v1::TrainingOptions& given,
                           Budget& memory)
    : memory_(memory) {
  TrainingOptions options = wire::FromMessage(given);
  if (!given.has_seed()) options.seed = FreshSeed();
  CheckOnline(options, nullptr);
  const Layer hidden = ChooseHiddenLayer(options, 0, visible);
  Reserve(ChooseOnlineSettings(options, visible, hidden), visible, hidden);
  start_ = UntrainedModel(std::move(columns), visible, hidden, options.seed);
  trainer_.emplace(StartOnline(start_, true, options));
}

// An update that can never fit beside the version that it goes on from must not be told to try
// again.
void OnlineUpdate::Reserve(const Settings& settings, const Layer& visible, const Layer& hidden) {
  const size_t bytes = TrainingBytes(settings, visible, hidden);
  memory_.budget().RequireRoomEver(bytes + parent_bytes_, "the update");
  memory_.Add(bytes - memory_.bytes(), "the update");
}

NewVersion OnlineUpdate::Finish(const Execution& execution) && {
  NewVersion version{
      {UpdatedModel(start_, *trainer_, execution), ToJson(ToMessage(trainer_->Summary()))}, {}};
  version.origin.set_source(v1::Version::SOURCE_ONLINE);
  version.origin.set_parent(parent_ ? parent_->number : 0);
  version.trainer = ToRecord(trainer_->state());
  // The version's files are written next, and need the room.
  trainer_.reset();
  parent_.reset();
  return version;
}

}  // namespace rbm::server
