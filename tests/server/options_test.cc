// Holds the API's TrainingOptions to the core's table of options.

#include "proto/wire/options.h"

#include <set>

#include "core/table/cell_text.h"
#include "tests/support/expect.h"

namespace rbm::test {
namespace {

const auto& Fields() { return *v1::TrainingOptions::descriptor(); }

TEST(Options, EveryFieldOfTheApiIsInTheTableOrIsConvertedByName) {
  std::set<std::string> known{"seed",      "hidden_layers", "auto_hidden",       "label_column",
                              "scale",     "column_types",  "absent_is_missing", "missing_markers",
                              "day_first", "frame_types",   "not_missing"};
  for (const Option& option : AllOptions()) known.emplace(option.name);
  std::set<std::string> fields;
  for (int f = 0; f < Fields().field_count(); ++f) fields.emplace(Fields().field(f)->name());
  EXPECT_EQ(fields, known);
}

TEST(Options, EachSurvivesItsMessageAndNoOtherMoves) {
  for (const Option& option : AllOptions()) {
    TrainingOptions options;
    option.set(options, option.choices.empty() ? option.high : option.choices.back().number);
    const TrainingOptions back = wire::FromMessage(wire::ToMessage(options));
    for (const Option& other : AllOptions()) {
      EXPECT_EQ(other.get(back).has_value(), &other == &option) << option.name << " " << other.name;
      EXPECT_EQ(other.get(back), other.get(options)) << option.name;
    }
  }
}

TEST(Options, AValuePastItsRangeIsRefusedByName) {
  for (const Option& option : AllOptions()) {
    v1::TrainingOptions message;
    wire::SetOption(option, option.choices.empty() ? 2 * option.high : 99, message);
    EXPECT_REJECTED(option.name, wire::FromMessage(message));
  }
}

TEST(Options, ChoicesAreThoseOfTheApisEnums) {
  for (const Option& option : AllOptions()) {
    const auto* values = Fields().FindFieldByName(std::string(option.name))->enum_type();
    ASSERT_EQ(values == nullptr ? 0 : values->value_count() - 1,
              static_cast<int>(option.choices.size()));
    for (const auto& [name, number] : option.choices) {
      const std::string spelled = LowerCase(values->FindValueByNumber(number)->name());
      EXPECT_TRUE(spelled.ends_with("_" + std::string(name))) << spelled;
    }
  }
}

}  // namespace
}  // namespace rbm::test
