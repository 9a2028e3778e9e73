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
  return FromMessage(options);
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

// Grows the share to `bytes`. An update that can never fit beside the version that it goes on from,
// which takes `beside`, must not be told to try again.
void Reserve(Budget::Share& memory, size_t bytes, size_t beside) {
  memory.budget().RequireRoomEver(bytes + beside, "the update");
  memory.Add(bytes - memory.bytes(), "the update");
}

size_t BytesBeside(const Registry::Editor& editor, const Snapshot& current) {
  return current.memory.bytes() - editor.PreloadedBytes();
}

// The chains are counted once their number is known, which is before they are made.
OnlineTrainer WithChains(OnlineTrainer trainer, Budget::Share& memory, size_t beside = 0) {
  const Rbm& rbm = trainer.rbm();
  Reserve(memory, TrainingBytes(trainer.settings(), rbm.visible, rbm.hidden), beside);
  return trainer;
}

OnlineTrainer Resume(const Registry::Editor& editor, const Snapshot& current,
                     const v1::TrainingOptions& given, Budget::Share& memory) {
  CheckOnline(FromMessage(given), current.model);
  CheckSameColumns(given, current.model.columns);
  Reserve(memory, TrainingBytes({}, current.model.rbm.visible, current.model.rbm.hidden),
          BytesBeside(editor, current));
  if (const std::optional<store::Trainer> record = editor.Trainer()) {
    return {FromRecord(*record), Merged(record->options(), given)};
  }
  const store::Manifest manifest = editor.Manifest();
  const bool untrained =
      FindVersion(manifest, current.number)->source() == v1::Version::SOURCE_CREATED;
  const TrainingOptions options = Merged(InheritedBy(current), given);
  return {StartOnline(current.model, untrained, options), options};
}

OnlineTrainer Begin(const Layer& visible, const v1::TrainingOptions& given, Budget::Share& memory) {
  TrainingOptions options = FromMessage(given);
  if (!given.has_seed()) options.seed = FreshSeed();
  CheckOnline(options, {});
  CheckOptions(options);
  const Layer hidden = ChooseHiddenLayer(options, 0, visible);
  memory.Add(TrainingBytes({}, visible, hidden), "the update");
  const Rbm untrained = UntrainedRbm(visible, hidden, options.seed);
  return {StartOnline({untrained}, true, options), options};
}

}  // namespace

OnlineUpdate::OnlineUpdate(const Registry::Editor& editor, const v1::TrainingOptions& given,
                           Budget& memory)
    : OnlineUpdate(editor, *editor.Current(), given, memory) {}

OnlineUpdate::OnlineUpdate(const Registry::Editor& editor, const Snapshot& current,
                           const v1::TrainingOptions& given, Budget& memory)
    : columns_(current.model.columns),
      visible_(current.model.visible()),
      parent_(current.number),
      inherited_quantiles_(current.model.energy_quantiles),
      memory_(memory),
      trainer_(WithChains(Resume(editor, current, given, memory_), memory_,
                          BytesBeside(editor, current))) {}

OnlineUpdate::OnlineUpdate(Columns columns, const Layer& visible, const v1::TrainingOptions& given,
                           Budget& memory)
    : columns_(std::move(columns)),
      visible_(visible),
      memory_(memory),
      trainer_(WithChains(Begin(visible, given, memory_), memory_)) {}

NewVersion OnlineUpdate::Finish(const Execution& execution) && {
  NewVersion version{{trainer_.Current(execution), ToJson(ToMessage(trainer_.Summary()))}, {}};
  version.file.model.columns = std::move(columns_);
  // Too few rows to rank against have also hardly moved the model.
  std::vector<float>& quantiles = version.file.model.energy_quantiles;
  if (quantiles.empty()) quantiles = std::move(inherited_quantiles_);
  version.origin.set_source(v1::Version::SOURCE_ONLINE);
  version.origin.set_parent(parent_);
  version.trainer = ToRecord(std::move(trainer_).TakeState());
  return version;
}

// A command may repeat the options that made the model, as long as they still describe it.
void CheckSameColumns(const v1::TrainingOptions& options, const Columns& columns) {
  if (options.has_scale() && options.scale() != columns.scale) {
    Reject("the model has the scale {}; only training from scratch can change that", columns.scale);
  }
  bool same = columns.absent_is_missing || !options.absent_is_missing();
  for (const std::string& marker : options.missing_markers())
    same &= std::ranges::count(columns.missing_markers, marker) != 0;
  for (const v1::ColumnChoice& choice : options.column_types()) {
    const auto type = static_cast<ColumnType>(choice.type());
    bool found = columns.list.empty() && type == ColumnType::kBinary;
    for (size_t c = 0; c < columns.list.size(); ++c) {
      const std::string& which = choice.column();
      found |= columns.list[c].type == type &&
               (which == "*" || which == columns.list[c].name || which == std::to_string(c + 1));
    }
    same &= found;
  }
  if (!same) Reject("the model's columns are settled; only training from scratch can change them");
}

}  // namespace rbm::server
