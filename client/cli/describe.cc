#include "client/cli/describe.h"

#include <fmt/ranges.h>

#include "client/cli/terminal.h"

namespace rbm::cli {
namespace {

std::string OptionsOf(const v1::TrainingOptions& options) {
  std::vector<std::string> flags;
  const Json json = ToJson(options);
  for (const auto& [key, value] : json.items()) {
    if (key == "hidden_layers" && !value.empty())
      flags.push_back(fmt::format("--hidden {}", fmt::join(options.hidden_layers(), ",")));
    if (value.is_boolean() || value.is_array() || value == "unspecified" || key == "label_column")
      continue;
    std::string flag = key == "hidden_units" ? "hidden" : key;
    std::ranges::replace(flag, '_', '-');
    flags.push_back(fmt::format("--{} {}", flag, Plain(value)));
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

std::string Listed(const std::vector<std::string>& labels) {
  constexpr size_t kShown = 5;
  std::string list;
  for (size_t k = 0; k < std::min(kShown, labels.size()); ++k)
    list += (k == 0 ? "" : ", ") + Quote(labels[k]);
  return labels.size() > kShown ? fmt::format("{} and {} more", list, labels.size() - kShown)
                                : list;
}

constexpr std::array<const char*, 4> kPartNames{"", "month", "weekday", "hour"};

std::string DetailsOf(const Column& column) {
  if (column.type == ColumnType::kGaussian)
    return fmt::format(", mean {:.6g}, deviation {:.4g}", column.mean, column.deviation);
  if (!column.words.empty()) return ", " + Listed(column.words);
  if (column.pooled_values != 0) {
    return fmt::format(", {}; {} rare values are pooled as {}",
                       Listed({column.categories.begin(), column.categories.end() - 1}),
                       column.pooled_values, kPoolLabel);
  }
  if (!column.categories.empty()) return ", " + Listed(column.categories);
  const std::vector<Level>& levels = column.levels.list;
  if (levels.empty()) return "";
  std::string details = fmt::format(", {} to {}", ValueIn(column, levels.front().low),
                                    ValueIn(column, levels.back().high));
  if (column.type == ColumnType::kNumeric && column.levels.step != 0)
    details += fmt::format(" in steps of {}", ValueIn(column, column.levels.step));
  details += fmt::format(", {} level{}", levels.size(), levels.size() == 1 ? "" : "s");
  for (const DatePart part : column.calendar.parts)
    details += fmt::format(", {}", kPartNames.at(static_cast<size_t>(part)));
  return OneLine(details);
}

std::string MissingWordsOf(const Column& column) {
  std::string said;
  for (const std::string& word : column.not_missing) {
    if (std::ranges::count(column.categories, word) != 0 || column.pooled_values != 0)
      said += fmt::format("; {} is a value, unless you pass --missing {}", Quote(word), word);
  }
  for (const std::string& word : column.missing_words)
    said += fmt::format("; {} is missing, unless you pass --not-missing {}", Quote(word), word);
  return said;
}

bool HoldsFractions(const Column& column) {
  const std::vector<Level>& levels = column.levels.list;
  return column.type == ColumnType::kNumeric && column.sign.empty() && column.levels.step < 1 &&
         levels.front().low >= 0 && levels.back().high <= 1;
}

std::string ScoresOf(const v1::TrainingSummary& training) {
  const v1::Checkpoint& chosen = training.chosen();
  std::string scores = fmt::format("about {:.2f} on training rows", chosen.train_log_likelihood());
  if (chosen.has_valid_log_likelihood()) {
    scores += fmt::format(", {:.2f} on {} validation rows", chosen.valid_log_likelihood(),
                          training.valid_rows());
  }
  if (training.binarized()) scores += ", in one seeded binarization";
  return scores;
}

TextRows FactsOfRatings(const v1::TrainingSummary& training) {
  const v1::RatingsSummary& ratings = training.ratings();
  const bool rated = !training.curve().empty();
  TextRows facts{
      {"trained on", fmt::format("{} {} of {} people, and {} for validation", training.train_rows(),
                                 rated ? "ratings" : "items without ratings", ratings.people(),
                                 training.valid_rows())},
      {"options", OptionsOf(training.options())}};
  if (ratings.has_rmse()) {
    facts.push_back({"validation RMSE", fmt::format("{:.4g}, where the items' means have {:.4g}",
                                                    ratings.rmse(), ratings.rmse_of_item_means())});
  }
  if (ratings.has_precision()) {
    facts.push_back(
        {"precision at 10", fmt::format("{:.3f}, where the most popular items have {:.3f}",
                                        ratings.precision(), ratings.precision_of_popularity())});
  }
  return facts;
}

}  // namespace

std::string Tabulate(const TextRows& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], row[c].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t c = 0; c < row.size(); ++c) line += fmt::format("{:<{}}", row[c], widths[c] + 2);
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string Tabulate(const Json& objects, const std::vector<std::string>& keys) {
  TextRows rows{keys};
  for (std::string& title : rows[0]) {
    for (char& c : title) c = c == '_' ? ' ' : static_cast<char>(std::toupper(c));
  }
  for (const Json& object : objects) {
    rows.emplace_back();
    for (const std::string& key : keys) rows.back().push_back(Plain(object.value(key, Json("-"))));
  }
  return Tabulate(rows);
}

std::string Plain(const Json& value) {
  if (value.is_string()) return value;
  if (!value.is_array()) return value.dump();
  std::string joined;
  for (const Json& item : value) joined += (joined.empty() ? "" : ", ") + Plain(item);
  return joined;
}

TextRows FactsOf(const v1::TrainingSummary& training) {
  TextRows facts;
  if (training.train_rows() == 0) return facts;
  if (training.has_ratings()) return FactsOfRatings(training);
  if (training.binarized() ||
      (training.earlier_stages_size() != 0 && training.earlier_stages(0).binarized()))
    facts.push_back({"fractions", "probabilities; --type '*=numeric' takes them as measurements"});
  for (const v1::TrainingSummary& earlier : training.earlier_stages()) {
    const v1::TrainingOptions& options = earlier.options();
    const std::string shape =
        options.has_filter() ? fmt::format("filter {}, pool {}; ", options.filter(), options.pool())
                             : "";
    facts.push_back({OneLine(earlier.stage()), fmt::format("{}{} updates; log-likelihood {}", shape,
                                                           earlier.updates(), ScoresOf(earlier))});
  }
  if (!training.stage().empty()) facts.push_back({"last stage", OneLine(training.stage())});
  facts.push_back({"trained on", fmt::format("{} rows in {} updates", training.train_rows(),
                                             training.updates())});
  facts.push_back({"options", OptionsOf(training.options())});
  for (const v1::Trial& trial : training.trials()) {
    facts.push_back({"tried", fmt::format("{} hidden units, weight decay {:.2g}{}: {:.2f}",
                                          trial.hidden_units(), trial.weight_decay(),
                                          trial.sampler() >= v1::SAMPLER_PT ? ", tempering" : "",
                                          trial.valid_log_likelihood())});
  }
  if (training.has_chosen()) {
    const v1::Checkpoint& chosen = training.chosen();
    facts.push_back({"checkpoint", fmt::format("epoch {:.5g}", chosen.epochs())});
    facts.push_back({"log-likelihood", ScoresOf(training)});
    if (chosen.has_valid_error())
      facts.push_back({"validation error", fmt::format("{:.4g} a row", chosen.valid_error())});
  }
  if (!training.swap_rates().empty()) {
    facts.push_back({"swap rates", fmt::format("{:.2f}", fmt::join(training.swap_rates(), " "))});
  }
  return facts;
}

std::string ValueIn(const Column& column, double value) {
  if (!column.sign.empty()) return WriteWithSign(value, column.sign, -1);
  return column.type == ColumnType::kDate ? WriteDate(value, column.date_style)
                                          : Cell{value, {}}.Key();
}

std::vector<std::string> UnitLabels(const Column& column) {
  std::vector<std::string> labels = column.categories;
  for (const Level& level : column.levels.list) {
    labels.push_back(ValueIn(column, level.low) +
                     (level.low == level.high ? "" : ".." + ValueIn(column, level.high)));
  }
  for (const DatePart part : column.calendar.parts) {
    for (size_t level = 0; level < LevelsOf(part); ++level) {
      labels.push_back(fmt::format("{} {}", kPartNames.at(static_cast<size_t>(part)),
                                   level + (part == DatePart::kHour ? 0 : 1)));
    }
  }
  labels.resize(column.units());
  return labels;
}

TextRows FactsOf(const Columns& columns) {
  constexpr size_t kMostListed = 40;
  TextRows facts;
  std::map<ColumnType, size_t> counts;
  for (size_t c = 0; c < columns.list.size(); ++c) {
    const Column& column = columns.list[c];
    ++counts[column.type];
    // Of many columns, those that are left out or leave a doubt matter most.
    const std::string words = MissingWordsOf(column);
    if (facts.size() == kMostListed ||
        (columns.list.size() > kMostListed && column.units() != 0 && words.empty()))
      continue;
    facts.push_back({fmt::format("column {}", c + 1),
                     fmt::format("{}{}{}{}", columns.named() ? Quote(column.name) + ": " : "",
                                 kColumnTypeNames.at(static_cast<size_t>(column.type)),
                                 DetailsOf(column), words)});
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [type, count] : counts)
    parts.push_back(fmt::format("{} {}", count, kColumnTypeNames.at(static_cast<size_t>(type))));
  if (!parts.empty())
    facts.insert(facts.begin(), {"columns", fmt::format("{}", fmt::join(parts, ", "))});
  if (!columns.blocks.empty()) {
    size_t width = 0;
    for (const Block& block : columns.blocks) width += block.size;
    facts.push_back({"one-hot blocks",
                     fmt::format("{}, of {} columns in all; --type '*=binary' keeps them apart",
                                 columns.blocks.size(), width)});
  }
  if (std::ranges::any_of(columns.list, HoldsFractions))
    facts.push_back(
        {"fractions", "measurements; --type COLUMN=binary takes them as probabilities"});
  return facts;
}

TextRows FactsOfColumns(const Pinned& pinned) {
  if (!pinned.of_ratings()) return FactsOf(pinned.columns);
  return {{"items", fmt::format("{}: {}", pinned.width(), Listed(pinned.columns.UsedNames()))}};
}

TextRows FactsOf(const Pinned& pinned) {
  const v1::Version& version = pinned.detail.version();
  const Json json = ToJson(version);
  TextRows facts{
      {"version", pinned.reference},
      {"kind", Plain(json["kind"])},
      {"units", fmt::format("{} visible, {} hidden", pinned.visible_units(),
                            version.hidden_layers().empty()
                                ? "no"
                                : Plain(json["hidden_layers"]) + " " + Plain(json["hidden_type"]))},
      {"made", fmt::format("{} ({})", Plain(json["create_time"]), Plain(json["source"]))}};
  if (version.parent() != 0) facts.push_back({"from version", Plain(json["parent"])});
  if (!version.tags().empty()) facts.push_back({"tags", Plain(json["tags"])});
  if (!pinned.detail.labels().empty())
    facts.push_back(
        {"labels", Listed({pinned.detail.labels().begin(), pinned.detail.labels().end()})});
  const Columns& columns = pinned.columns;
  for (const auto& fact : FactsOfColumns(pinned)) facts.push_back(fact);
  if (columns.scale != 1) facts.push_back({"scale", fmt::format("{}", columns.scale)});
  if (columns.image.width != 0) {
    facts.push_back({"pictures", columns.image.Text()});
  }
  for (const auto& fact : FactsOf(pinned.detail.training())) facts.push_back(fact);
  if (version.has_log_partition()) {
    const v1::LogPartition& partition = version.log_partition();
    facts.push_back({"log Z", fmt::format("{:.3f} ({}{})", partition.value(),
                                          Plain(json["log_partition"]["method"]),
                                          partition.reliable() ? "" : ", unreliable")});
  }
  return facts;
}

std::vector<std::string> NotesOn(const v1::TrainingSummary& training) {
  std::vector<std::string> notes;
  for (const v1::TrainingSummary& earlier : training.earlier_stages())
    std::ranges::move(NotesOn(earlier), std::back_inserter(notes));
  for (const v1::Diagnosis& diagnosis : training.diagnoses())
    notes.push_back((training.stage().empty() ? "" : "in " + training.stage() + ", ") +
                    diagnosis.message());
  return notes;
}

std::string DiagnosesOf(const v1::TrainingSummary& training) {
  std::string lines;
  for (const std::string& note : NotesOn(training)) lines += "\nnote: " + OneLine(note);
  return lines;
}

}  // namespace rbm::cli
