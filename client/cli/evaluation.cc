#include "client/cli/evaluation.h"

#include "client/cli/files.h"

namespace rbm::cli {

Json EvaluateFile(const Session& session, const Pinned& pinned) {
  InputFile input(session, pinned);
  v1::EvaluateRequest request;
  request.set_model(pinned.reference);
  request.set_method(session.arguments.method);
  if (session.arguments.seed) request.set_seed(*session.arguments.seed);

  // Later rows may correct log Z, so it is kept out of the sums.
  double unnormalized = 0;
  std::optional<double> pseudo_likelihood;
  double squared_error = 0;
  size_t known_cells = 0;
  bool bound = false;
  bool binarized = false;
  // AIS starts from the first chunk's rows, so it should be most of a usual file.
  const size_t chunk_rows = 8 * RowsPerChunk(input.shape().columns);
  while (input.Next(*request.mutable_rows(), chunk_rows)) {
    request.set_first_row(input.first_row());
    const v1::EvaluateResponse reply =
        input.WithLines([&] { return session.client.Call(&Client::Inference::Evaluate, request); });
    if (reply.has_log_partition()) *request.mutable_log_partition() = reply.log_partition();
    binarized |= reply.binarized();
    bound = reply.bound();
    const size_t rows = request.rows().rows();
    unnormalized += rows * (reply.log_likelihood() + reply.log_partition().value());
    if (reply.has_pseudo_log_likelihood())
      pseudo_likelihood = pseudo_likelihood.value_or(0) + rows * reply.pseudo_log_likelihood();
    squared_error += reply.known_cells() * reply.reconstruction_error();
    known_cells += reply.known_cells();
  }

  Json json = pinned.Identify();
  const v1::LogPartition& partition = request.log_partition();
  unnormalized /= input.rows();
  if (request.has_log_partition()) {
    json.update({{"log_likelihood", unnormalized - partition.value()},
                 {"low", unnormalized - partition.high()},
                 {"high", unnormalized - partition.low()}});
  }
  if (pseudo_likelihood) json["pseudo_log_likelihood"] = *pseudo_likelihood / input.rows();
  json["reconstruction_error"] = squared_error / std::max<size_t>(known_cells, 1);
  json["rows"] = input.rows();
  if (!request.has_log_partition()) return json;
  json.update({{"bound", bound},
               {"reverse", unnormalized - partition.reverse()},
               {"method", ToJson(partition)["method"]},
               {"reliable", partition.reliable()},
               {"binarized", binarized},
               {"seed", partition.seed()},
               {"log_partition", ToJson(partition)}});
  return json;
}

TextRows FactsOfEvaluation(const Json& evaluation) {
  const auto number = [&](const char* key) { return evaluation[key].get<double>(); };
  const std::vector<std::string> error{
      "reconstruction error",
      fmt::format("{:.4g} a cell, squared", number("reconstruction_error"))};
  if (!evaluation.contains("log_likelihood")) return {error};
  TextRows facts{
      {"log-likelihood",
       fmt::format("{}{:.3f} nats a row, over {} rows", evaluation["bound"] ? "at least " : "",
                   number("log_likelihood"), Plain(evaluation["rows"]))}};
  if (evaluation["method"] == "exact") {
    facts.push_back({"method", "exact"});
  } else {
    facts.push_back({"method", fmt::format("AIS, {} steps, seed {}; in reverse {:.3f}{}",
                                           Plain(evaluation["log_partition"]["steps"]),
                                           Plain(evaluation["seed"]), number("reverse"),
                                           evaluation["reliable"] ? "" : "; UNRELIABLE")});
    facts.push_back({"interval", fmt::format("{:.3f} to {:.3f}", number("low"), number("high"))});
  }
  if (evaluation.contains("pseudo_log_likelihood"))
    facts.push_back({"pseudo-likelihood", fmt::format("{:.3f}", number("pseudo_log_likelihood"))});
  facts.push_back(error);
  if (evaluation["binarized"]) {
    facts.push_back({"binarization", "probabilities were drawn as bits once, with seed " +
                                         Plain(evaluation["seed"])});
  }
  return facts;
}

}  // namespace rbm::cli
