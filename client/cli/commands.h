#pragma once

namespace rbm::cli {

struct Session;
struct Outcome;
struct Pinned;
class InputFile;

// training_commands.cc
Outcome Train(const Session& session);
Outcome Update(const Session& session);
Outcome Upload(const Session& session);
Outcome Watch(const Session& session);
Outcome Cancel(const Session& session);
Outcome Jobs(const Session& session);
Outcome Datasets(const Session& session);

// inference_commands.cc
Outcome Features(const Session& session);
Outcome Reconstruct(const Session& session);
Outcome Decode(const Session& session);
Outcome Sample(const Session& session);
Outcome Impute(const Session& session);
Outcome Predict(const Session& session);

// ratings_commands.cc. The last two are Features() and Impute() for a long table of ratings.
Outcome Recommend(const Session& session);
Outcome EmbedPeople(const Session& session, const Pinned& pinned, InputFile& input);
Outcome FillRatings(const Session& session, const Pinned& pinned, InputFile& input);

// scoring_commands.cc
Outcome Score(const Session& session);
Outcome Anomalies(const Session& session);
Outcome Evaluate(const Session& session);

// model_commands.cc
Outcome Health(const Session& session);
Outcome Create(const Session& session);
Outcome List(const Session& session);
Outcome Show(const Session& session);
Outcome Versions(const Session& session);
Outcome Tag(const Session& session);
Outcome Restore(const Session& session);
Outcome Delete(const Session& session);
Outcome Export(const Session& session);
Outcome Import(const Session& session);
Outcome Filters(const Session& session);

// bench.cc
Outcome Bench(const Session& session);

// report.cc
Outcome Report(const Session& session);

}  // namespace rbm::cli
