// The weights of a model's lowest hidden layer, as numbers, pictures or sequence logos.

#include "client/cli/filters.h"

#include <fmt/ranges.h>

#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "client/cli/html.h"
#include "client/cli/terminal.h"
#include "core/table/formats/logo.h"
#include "core/table/formats/picture.h"

namespace rbm::cli {
namespace {

std::vector<std::string> UnitNames(const Columns& columns) {
  std::vector<std::string> names;
  for (const Column& column : columns.named() ? columns.Used(0) : std::vector<Column>()) {
    for (const std::string& label : UnitLabels(column))
      names.push_back(label.empty() ? column.name : column.name + "=" + label);
  }
  return names;
}

// Empty unless the filters slide over a sequence of categories.
std::vector<std::string> LettersOf(const Model& model) {
  if (model.machine->FilterShape().height != 1) return {};
  return model.columns.Used(model.visible().size())[0].categories;
}

std::vector<std::string> ConsensusOfEach(const Motifs& motifs) {
  std::vector<std::string> all(motifs.filters.rows);
  for (size_t filter = 0; filter < all.size(); ++filter) all[filter] = motifs.Consensus(filter);
  return all;
}

Outcome WriteMotifs(const Pinned& pinned, const Motifs& motifs, const std::string& path) {
  Outcome outcome;
  if (LowerExtension(path) == ".png") {
    OutputFile output(path);
    output.file().Write(motifs.Logos());
    output.Commit();
    outcome = {pinned.Identify(), fmt::format("wrote the logos of {} filters from {} to {}",
                                              motifs.filters.rows, pinned.reference, path)};
    outcome.json.update({{"rows", motifs.filters.rows}, {"output", path}});
  } else {
    std::vector<std::string> names;
    for (size_t place = 1; place <= motifs.places(); ++place) {
      for (const std::string& letter : motifs.letters)
        names.push_back(fmt::format("place{}={}", place, letter));
    }
    OutputTable output(path, {names});
    output.Write({motifs.filters});
    outcome = output.Finish(pinned, "filters");
  }
  const std::vector<std::string> consensus = ConsensusOfEach(motifs);
  outcome.json["consensus"] = consensus;
  for (size_t filter = 0; filter < consensus.size(); ++filter)
    outcome.text += fmt::format("\n{:4}  {}", filter + 1, OneLine(consensus[filter]));
  return outcome;
}

}  // namespace

Outcome Filters(const Session& session) {
  const Pinned pinned = session.Pin();
  const std::string& path = session.arguments.output;
  const Model model = session.Download(pinned).model;
  const Matrix weights = model.machine->Filters();
  if (const std::vector<std::string> letters = LettersOf(model); !letters.empty())
    return WriteMotifs(pinned, {weights.view(), letters}, path);
  OutputShape shape{.image = model.machine->FilterShape()};
  if (shape.image.empty()) {
    shape.names = UnitNames(pinned.columns);
    if (pinned.width() == pinned.visible_units()) shape.image = pinned.columns.image;
  }
  OutputTable output(path, shape);
  output.Write({(LowerExtension(path) == ".png" ? FilterPictures(weights, weights.rows()) : weights)
                    .view()});
  return output.Finish(pinned, "filters");
}

std::string SlidingFiltersSection(const Model& model) {
  constexpr size_t kAcross = 12;
  const ImageShape shape = model.machine->FilterShape();
  if (shape.empty()) return "";
  const Matrix weights = model.machine->Filters();
  const Motifs motifs{weights.view(), LettersOf(model)};
  if (motifs.letters.empty()) {
    return HtmlSection(
        "Filters", "The strongest filters. Light is positive, and dark negative.",
        HtmlImage(PictureGrid(FilterPictures(weights, 8 * kAcross).view(), shape, 1, kAcross),
                  "Filters"));
  }
  return HtmlSection("Filters",
                     fmt::format("Each filter as a sequence logo. In order, they favour {}.",
                                 fmt::join(ConsensusOfEach(motifs), ", ")),
                     HtmlImage(motifs.Logos(), "Logos"));
}

}  // namespace rbm::cli
