#pragma once

// The API's messages as JSON and as text.

#include "client/cli/session.h"
#include "proto/wire/json.h"

namespace rbm::cli {

using wire::ToJson;

// Every item of a list, page after page. `field` holds them in a reply.
template <typename Method, typename Request>
Json ListAll(const Session& session, Method method, Request request, const char* field) {
  Json all = Json::array();
  request.set_page_size(1000);
  do {
    const Json page = ToJson(session.client.Call(method, request));
    all.insert(all.end(), page[field].begin(), page[field].end());
    request.set_page_token(page["next_page_token"].get<std::string>());
  } while (!request.page_token().empty());
  return all;
}

using TextRows = std::vector<std::vector<std::string>>;

// Lines the columns up.
std::string Tabulate(const TextRows& rows);
// A row for each object, and a column for each key.
std::string Tabulate(const Json& objects, const std::vector<std::string>& keys);

// A value of ToJson() as a person would write it.
std::string Plain(const Json& value);

// Pairs of a label and a fact, without the diagnoses.
TextRows FactsOf(const v1::TrainingSummary& training);
// A number or a moment, as the column writes it.
std::string ValueIn(const Column& column, double value);
// What each of its units stands for. A binary or Gaussian column has one, without a label.
std::vector<std::string> UnitLabels(const Column& column);

TextRows FactsOf(const Columns& columns);
// The same, or the items of a model of ratings.
TextRows FactsOfColumns(const Pinned& pinned);
TextRows FactsOf(const Pinned& pinned);
// The diagnoses of every stage.
std::vector<std::string> NotesOn(const v1::TrainingSummary& training);

// One line for each, with a line break before it.
std::string DiagnosesOf(const v1::TrainingSummary& training);

}  // namespace rbm::cli
