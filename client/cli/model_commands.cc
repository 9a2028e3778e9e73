#include "client/cli/commands.h"
#include "client/cli/describe.h"
#include "client/cli/files.h"
#include "proto/wire/columns.h"
#include "proto/wire/limits.h"

namespace rbm::cli {
namespace {

using Models = Client::Models;

Outcome About(const std::string& reference, int64_t version, std::string_view what) {
  const std::string name = reference.substr(0, reference.find('@'));
  return {{{"model", name}, {"version", version}}, fmt::format("{} {}@{}", what, name, version)};
}

}  // namespace

Outcome Health(const Session& session) {
  session.client.CheckHealth();
  return {{{"ready", true}}, "ready"};
}

Outcome Create(const Session& session) {
  const Arguments& arguments = session.arguments;
  const v1::TrainingOptions& options = arguments.training;
  if (!arguments.count) Reject("say how many columns the rows have, as in --visible 784");
  if (options.auto_hidden() || !options.hidden_layers().empty())
    Reject("choosing or stacking hidden layers needs rows; use `rbm train`");
  v1::CreateModelRequest request;
  request.set_name(arguments.name);
  request.set_visible_units(*arguments.count);
  if (options.has_hidden_units()) request.set_hidden_units(options.hidden_units());
  request.set_hidden_type(options.hidden_type());
  if (options.has_seed()) request.set_seed(options.seed());
  request.mutable_columns()->set_scale(options.scale());
  *request.mutable_columns()->mutable_image() = wire::ToMessage(arguments.image);
  const v1::CreateModelResponse created = session.client.Call(&Models::CreateModel, request);
  Outcome outcome = About(arguments.name, created.model().current().number(), "created");
  outcome.json["seed"] = created.seed();
  return outcome;
}

Outcome List(const Session& session) {
  Json models = Json::array();
  for (const Json& model :
       ListAll(session, &Models::ListModels, v1::ListModelsRequest(), "models")) {
    // The server lists a model that it cannot read without a version.
    Json current = model.value("current", Json{{"source", "damaged"}});
    Json entry{{"name", model["name"]},
               {"version", current.value("number", 0L)},
               {"versions", model["version_count"]}};
    current.erase("number");
    entry.update(current);
    models.push_back(entry);
  }
  return {{{"models", models}},
          Tabulate(models, {"name", "version", "versions", "kind", "visible_units", "hidden_layers",
                            "source", "create_time"})};
}

Outcome Show(const Session& session) {
  const Pinned pinned = session.Pin();
  Json json = pinned.Identify();
  json.update(ToJson(pinned.detail.version()));
  json.erase("number");
  json["columns"] = ToJson(pinned.detail.columns());
  json["labels"] = pinned.detail.labels();
  json["training"] = ToJson(pinned.detail.training());
  json["diagnoses"] = Json(json["training"]["diagnoses"]);
  return {json, Tabulate(FactsOf(pinned)) + DiagnosesOf(pinned.detail.training())};
}

Outcome Versions(const Session& session) {
  v1::ListVersionsRequest request;
  request.set_name(session.arguments.name);
  const Json versions = ListAll(session, &Models::ListVersions, request, "versions");
  return {{{"model", request.name()}, {"versions", versions}},
          Tabulate(versions, {"number", "source", "kind", "visible_units", "hidden_layers",
                              "create_time", "tags"})};
}

Outcome Tag(const Session& session) {
  const Arguments& arguments = session.arguments;
  v1::TagVersionRequest request;
  request.set_model(arguments.name);
  request.set_tag(arguments.tag);
  request.set_remove(arguments.remove);
  const int64_t version = session.client.Call(&Models::TagVersion, request).version().number();
  Outcome outcome = About(
      arguments.name, version,
      fmt::format(fmt::runtime(arguments.remove ? "took {} off" : "put {} on"), arguments.tag));
  outcome.json["tag"] = arguments.tag;
  return outcome;
}

Outcome Restore(const Session& session) {
  const Arguments& arguments = session.arguments;
  v1::RestoreVersionRequest request;
  request.set_model(arguments.tag.empty() ? arguments.name : arguments.name + "@" + arguments.tag);
  const v1::Model model = session.client.Call(&Models::RestoreVersion, request).model();
  return About(model.name(), model.current().number(), "restored");
}

Outcome Delete(const Session& session) {
  const std::string& name = session.arguments.name;
  if (name.find('@') == std::string::npos) {
    v1::DeleteModelRequest request;
    request.set_name(name);
    request.set_force(session.arguments.force);
    session.client.Call(&Models::DeleteModel, request);
  } else {
    v1::DeleteVersionRequest request;
    request.set_model(name);
    request.set_force(session.arguments.force);
    session.client.Call(&Models::DeleteVersion, request);
  }
  return {{{"deleted", name}}, "deleted " + name};
}

Outcome Export(const Session& session) {
  const Arguments& arguments = session.arguments;
  const bool onnx = LowerExtension(arguments.output) == ".onnx";
  if (!onnx && arguments.output != kStandardStream &&
      LowerExtension(arguments.output) != ".safetensors")
    Reject("cannot tell what to write to {}; end its name in .safetensors or .onnx",
           arguments.output);
  OutputFile output(arguments.output);
  const int64_t version = session.client.Export(
      arguments.name, [&](std::string_view piece) { output.file().Write(piece); },
      onnx ? v1::ExportModelRequest::FORMAT_ONNX : v1::ExportModelRequest::FORMAT_SAFETENSORS);
  output.Commit();
  Outcome outcome = About(arguments.name, version, "wrote");
  outcome.json["output"] = arguments.output;
  outcome.text += " to " + arguments.output;
  return outcome;
}

Outcome Import(const Session& session) {
  const Arguments& arguments = session.arguments;
  const int64_t version = WithContext("cannot import " + arguments.file, [&] {
    ByteSource file(arguments.file);
    return session.client.Import(arguments.name, [&] { return file.Read(wire::kChunkBytes); });
  });
  return About(arguments.name, version, "imported");
}

}  // namespace rbm::cli
