#pragma once

// For the files that parse a command line alone: CLI11 is slow to compile.

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "client/cli/arguments.h"
#include "core/base/error.h"
#include "proto/wire/options.h"

namespace rbm::cli {

using Options = v1::TrainingOptions;

// Stricter than CLI11, which reads 010 as 8 and lets -1 wrap around.
template <typename Number>
Number ToNumber(std::string_view option, std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    Reject("{} takes a {}, not {}", option,
           std::is_integral_v<Number> ? "whole number from 0 up" : "number", Quote(text));
  }
  return number;
}

inline void ChooseType(const std::string& text, Options& options) {
  const size_t equals = text.rfind('=');
  v1::Column::Type type{};
  if (equals == text.npos ||
      !v1::Column::Type_Parse("TYPE_" + absl::AsciiStrToUpper(text.substr(equals + 1)), &type) ||
      type == v1::Column::TYPE_UNSPECIFIED) {
    Reject("--type takes COLUMN=numeric, categorical, date, binary, gaussian or id, not {}",
           Quote(text));
  }
  v1::ColumnChoice& choice = *options.add_column_types();
  choice.set_column(text.substr(0, equals));
  choice.set_type(type);
}

// Declares one command's arguments.
class Command {
 public:
  Command(CLI::App& app, Arguments& arguments) : app_(app), arguments_(arguments) {}

  Command& Positional(const char* name, std::string& value, const char* help,
                      bool required = true) {
    app_.add_option(name, value, help)->required(required)->type_name("");
    return *this;
  }
  Command& Name() { return Positional("NAME", arguments_.name, "The model"); }
  Command& Model() {
    return Positional("NAME", arguments_.name, "The model: NAME, NAME@3 or NAME@TAG");
  }
  Command& Input(bool required = true) {
    return Positional(
               "FILE", arguments_.file,
               "Rows: CSV, JSON, .npy, IDX, LIBSVM or an alignment; - for the standard input",
               required)
        .Reading();
  }
  Command& Output(const char* help =
                      "The file to write: .npy, .csv or .png; - for CSV on the standard output") {
    app_.add_option("-o,--output", arguments_.output, help)->required()->type_name("OUT");
    return *this;
  }

  Command& Flag(const char* name, bool& value, const char* help) {
    app_.add_flag(name, value, help);
    return *this;
  }
  Command& Text(const std::string& name, const std::string& kind,
                const std::function<void(const std::string&)>& take, const std::string& help,
                const char* group = "Options") {
    app_.add_option_function<std::string>(name, take, help)->type_name(kind)->group(group);
    return *this;
  }
  Command& Text(const char* name, const char* kind, std::string& value, const char* help) {
    return Text(
        name, kind, [&value](const std::string& text) { value = text; }, help);
  }
  template <typename Value, typename Target>
  Command& Number(const char* name, Target& target, const char* help) {
    return Text(
        name, "N",
        [name, &target](const std::string& text) { target = ToNumber<Value>(name, text); }, help);
  }
  template <typename Value>
  Command& Choice(const std::string& name, const std::string& choices,
                  std::vector<std::pair<std::string, Value>> values,
                  std::function<void(Value)> take, const std::string& help,
                  const char* group = "Options") {
    const auto choose = [=](const std::string& text) {
      const auto found = std::ranges::find(values, text, &std::pair<std::string, Value>::first);
      if (found == values.end()) Reject("{} takes {}, not {}", name, choices, Quote(text));
      take(found->second);
    };
    return Text(name, choices, choose, help, group);
  }

  // An option that may be given several times.
  Command& Each(const char* name, const char* kind,
                const std::function<void(const std::string&)>& take, const char* help,
                const char* group = "Options") {
    const auto take_all = [take](const std::vector<std::string>& texts) {
      std::ranges::for_each(texts, take);
    };
    app_.add_option_function<std::vector<std::string>>(name, take_all, help)
        ->type_name(kind)
        ->allow_extra_args(false)
        ->group(group);
    return *this;
  }

  Command& Keep() {
    return Each(
        "--keep", "COLUMN",
        [&keep = arguments_.keep](const std::string& text) { keep.push_back(text); },
        "Copies an input column, such as an id, to the output");
  }

  Command& Expectations() {
    return Flag("--expectations", arguments_.expectations,
                "Writes each number's mean, even if its column could not hold that");
  }

  Command& Seed() { return Number<uint64_t>("--seed", arguments_.seed, "Repeats a result"); }

  Command& Image() {
    const auto take = [&image = arguments_.image](std::string_view text) {
      const auto next = [&text](size_t otherwise) -> size_t {
        if (text.empty()) return otherwise;
        const std::string_view side = text.substr(0, text.find('x'));
        text.remove_prefix(std::min(text.size(), side.size() + 1));
        return ToNumber<uint32_t>("--image", side);
      };
      image.height = next(0);
      image.width = next(image.height);
      image.channels = next(1);
      if (!text.empty() || std::min({image.height, image.width, image.channels}) == 0)
        Reject("--image takes a size such as 28x28 or 32x32x3");
    };
    return Text("--image", "HxW[xC]", take,
                "Each row is a picture of this size, with so many channels");
  }

  Command& Reading() {
    constexpr const char* kGroup = "Reading, where the file itself does not settle it";
    ReadOptions& read = arguments_.read;
    const auto take_delimiter = [&read](const std::string& text) {
      if (text == "tab" || text == "\\t" || text == "space") {
        read.delimiter = text == "space" ? ' ' : '\t';
      } else if (text.size() == 1) {
        read.delimiter = text[0];
      } else {
        Reject("--delimiter takes one character, tab or space, not {}", Quote(text));
      }
    };
    app_.add_flag_function(
            "--header,!--no-header", [&read](int64_t votes) { read.header = votes > 0; },
            "Whether the first row has names")
        ->group(kGroup);
    app_.add_flag_function(
            "--zero-based,!--one-based", [&read](int64_t votes) { read.zero_based = votes > 0; },
            "Where LIBSVM indices start")
        ->group(kGroup);
    app_.add_flag("--unseen-as-missing", arguments_.unseen_as_missing,
                  "For categories that training did not see")
        ->group(kGroup);
    return Each(
               "--missing", "TEXT",
               [&read](const std::string& text) { read.missing_words.push_back(text); },
               "Another way to write a missing cell", kGroup)
        .Text("--delimiter", "CHAR", take_delimiter, "Between cells; also tab or space", kGroup)
        .Choice<char>(
            "--decimal", ".|,", {{".", '.'}, {",", ','}},
            [&read](char mark) { read.decimal_mark = mark; }, "The decimal mark", kGroup)
        .Text(
            "--encoding", "NAME", [&read](const std::string& text) { read.encoding = text; },
            "UTF-8 by default", kGroup);
  }

  template <typename Value>
  Command& Setting(const char* name, void (Options::*set)(Value), const char* help) {
    const auto take = [name, set, &options = arguments_.training](const std::string& text) {
      (options.*set)(ToNumber<Value>(name, text));
    };
    return Text(name, std::is_integral_v<Value> ? "N" : "X", take, help, kTraining);
  }

  // The options of the core's table that have this scope.
  Command& FromTable(Option::Scope scope) {
    for (const Option& option : AllOptions()) {
      if (option.scope != scope || option.help.empty()) continue;
      const std::string flag = "--" + absl::StrReplaceAll(std::string(option.name), {{"_", "-"}});
      const auto set = [&option, &options = arguments_.training](double value) {
        wire::SetOption(option, value, options);
      };
      const std::string help(option.help);
      std::vector<std::pair<std::string, int>> choices;
      std::string names;
      for (const auto& [name, number] : option.choices)
        names += (names.empty() ? "" : "|") + choices.emplace_back(name, number).first;
      const bool whole = wire::IsWholeNumber(option);
      const auto take = [=](const std::string& text) {
        whole ? set(ToNumber<uint32_t>(flag, text)) : set(ToNumber<float>(flag, text));
      };
      choices.empty() ? Text(flag, whole ? "N" : "X", take, help, kTraining)
                      : Choice<int>(flag, names, choices, set, help, kTraining);
    }
    return *this;
  }

  // Those that a new model needs.
  Command& Shaping() {
    const auto take = [&options = arguments_.training](const std::string& text) {
      options.set_auto_hidden(text == "auto");
      if (text.find(',') != text.npos) {
        for (const std::string& size : std::vector<std::string>(absl::StrSplit(text, ',')))
          options.add_hidden_layers(ToNumber<uint32_t>("--hidden", size));
      } else if (text != "auto") {
        options.set_hidden_units(ToNumber<uint32_t>("--hidden", text));
      }
    };
    return Text("--hidden", "N|N,N,...|auto", take,
                "Units of each hidden layer; auto compares several sizes", kTraining)
        .FromTable(Option::Scope::kShape)
        .Setting("--scale", &Options::set_scale, "Divides binary columns, now and later")
        .Setting("--seed", &Options::set_seed, "Repeats a result")
        .Image();
  }

  // Those of every kind of training.
  Command& Learning() {
    Options& options = arguments_.training;
    app_.add_flag_callback(
            "--absent-is-missing", [&options] { options.set_absent_is_missing(true); },
            "Cells that sparse rows leave out, as in ratings")
        ->group(kTraining);
    app_.add_flag_function(
            "--day-first,!--month-first",
            [&options](int64_t votes) { options.set_day_first(votes > 0); },
            "For dates such as 03/04/2024, if no other shows it")
        ->group(kTraining);
    return Shaping()
        .Each(
            "--type", "COLUMN=TYPE",
            [&options](const std::string& text) { ChooseType(text, options); },
            "numeric, categorical, date, binary, gaussian or id; COLUMN may be a number or *",
            kTraining)
        .Each(
            "--ignore", "COLUMN",
            [&options](const std::string& text) { ChooseType(text + "=ignored", options); },
            "Leaves a column out", kTraining)
        .Each(
            "--not-missing", "TEXT",
            [&options](const std::string& text) { options.add_not_missing(text); },
            "A word such as NA that is a category", kTraining)
        .FromTable(Option::Scope::kLearning);
  }

  // Those of training that has all the rows at once.
  Command& InStages() {
    app_.add_flag_callback(
            "--ratings",
            [&options = arguments_.training] { options.set_kind(v1::MODEL_KIND_RATINGS); },
            "Each row has a person, an item and perhaps a rating")
        ->group(kTraining);
    return FromTable(Option::Scope::kAllRows)
        .Text("--valid", "FILE", arguments_.valid_file, "Validation rows")
        .Text("--labels", "FILE", arguments_.labels_file, "One for each row, to learn to predict")
        .Text("--valid-labels", "FILE", arguments_.valid_labels_file,
              "Those of the validation rows")
        .Text(
            "--label-column", "COLUMN",
            [&options = arguments_.training](const std::string& text) {
              options.set_label_column(text);
            },
            "Takes the labels from the rows' own file");
  }

  Command& AsJob() {
    return Text("--dataset", "NAME", arguments_.dataset, "Rows that were uploaded before, for FILE")
        .Flag("--detach", arguments_.detach, "Prints the job's id and does not wait");
  }

  Command& Layer() {
    return Number<uint32_t>("--layer", arguments_.layer,
                            "Hidden layer, from 1; the top one by default");
  }

 private:
  static constexpr const char* kTraining =
      "Training, where whatever is unset follows from the data";

  CLI::App& app_;
  Arguments& arguments_;
};

}  // namespace rbm::cli
