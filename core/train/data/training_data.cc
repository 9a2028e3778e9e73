#include "core/train/data/training_data.h"

#include "core/sample/clustering.h"
#include "core/train/recipe.h"
#include "core/train/tuning.h"

namespace rbm {

TrainingData::TrainingData(RowSet train_share, RowSet valid_share, const Communicator& communicator)
    : train(std::move(train_share)),
      valid(std::move(valid_share)),
      processes(communicator),
      train_rows(processes.Total(train.size())),
      valid_rows(processes.Total(valid.size())),
      holes(processes.Any(train.has_holes())),
      share_with_holes(processes.Mean({static_cast<float>(train.share_with_holes())})[0]),
      base_means(processes.Mean(train.Means())) {
  if (processes.Any(train.size() == 0 || (valid_rows != 0 && valid.size() == 0))) {
    Reject("{} training and {} validation rows are too few to share among {} processes", train_rows,
           valid_rows, processes.size());
  }
}

States RowsForClusters(const TrainingData& data, RandomKey key,
                       const std::function<void(MatrixView)>& draw_holes) {
  const Layer& layer = data.train.layer();
  // Rows with holes are floats, and so larger than bits.
  const bool unpacked = data.train.has_holes() && layer.discrete();
  States rows = data.train.DrawSample(RowsToCluster(layer) / (unpacked ? 4 : 1), key,
                                      tuning::kClusteredRowsWithHoles);
  if (!HasHoles(rows.view())) return rows;
  ForEachBlock(rows.rows(), RowsPerBlock(layer.size()), [&](size_t first, size_t size) {
    draw_holes(rows.view().floats().Slice(first, size));
  });
  States whole = layer.MakeStates(rows.rows());
  CopyRows(rows.view(), whole.view());
  return whole;
}

TrainingData HoldOut(RowSet train, RowSet valid, const TrainingOptions& options,
                     const Communicator& processes) {
  if (processes.Total(valid.size()) == 0) {
    const size_t held_out =
        CeilDiv(HeldOutRows(options, processes.Total(train.size())), processes.size());
    if (held_out != 0) train.Shuffle(RandomKey(options.seed).With(Purpose::kHoldOut));
    valid = train.SplitOff(std::min(held_out, train.size()));
  }
  return {std::move(train), std::move(valid), processes};
}

TrainingData Labelled(const TrainingData& data, const RowSet& given,
                      const TrainingOptions& options) {
  const Communicator& processes = data.processes;
  RowSet all = given.Labelled();
  if (processes.Total(all.size()) == 0) Reject("none of the training rows has a label");
  RowSet valid = data.valid.Labelled();
  const size_t enough = std::max(tuning::kFewestLabelsToJudge, processes.size());
  if (processes.Total(valid.size()) >= enough && !processes.Any(valid.size() == 0))
    return {data.train.Labelled(), std::move(valid), processes};
  if (HeldOutRows(options, processes.Total(all.size())) < tuning::kFewestLabelsToJudge)
    return {std::move(all), {}, processes};
  return HoldOut(std::move(all), {}, options, processes);
}

States Batch::Draw() const {
  States states = rows.MakeStates(count);
  rows.Draw(first, key, states.view());
  return states;
}

}  // namespace rbm
