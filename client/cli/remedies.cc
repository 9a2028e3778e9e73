#include "client/cli/remedies.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "client/cli/terminal.h"

namespace rbm::cli {

std::string WithDataDir(const std::string& text, std::string_view data_dir) {
  if (data_dir.empty()) return text;
  std::string word(data_dir);
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("/._-").find(c) != std::string_view::npos;
  };
  if (!std::ranges::all_of(word, plain))
    word = "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
  return absl::StrReplaceAll(text, {{"`rbm ", "`rbm --data-dir " + word + " "}});
}

std::string WithRemedy(const Error& error, std::string_view data_dir) {
  // A word in braces stands for the error's metadata of that name.
  static const std::map<std::string, std::string> remedies{
      {"COLUMN_TYPE", "--type COLUMN=numeric"},
      {"DATE_ORDER", "--day-first or --month-first"},
      {"DECIMAL_MARK", "--decimal , or --decimal ."},
      {"DELIMITER", "--delimiter"},
      {"ENCODING", "--encoding"},
      {"HEADER", "--header or --no-header"},
      {"HIDDEN_LAYERS", "--hidden"},
      {"INDEX_BASE", "--zero-based or --one-based"},
      {"JOB_GOES_ON", "`rbm watch {job}` follows it"},
      {"JOB_HOLDS_IT", "`rbm cancel {job}`"},
      {"KIND", "--kind"},
      {"LABEL_COLUMN", "--label-column"},
      {"NEEDS_FORCE", "--force"},
      {"NEEDS_LABELS", "--labels or --label-column"},
      {"NEEDS_RATINGS", "--ratings"},
      {"NEEDS_SHAPE", "--image, such as 28x28 or 32x32x3"},
      {"NEEDS_TOKEN", "--token-file or RBM_TOKEN"},
      {"NEEDS_TRAINING", "`rbm train --continue`"},
      {"NO_SERVER", "--server, --tls, --ca and --cert; or --data-dir DIR, which needs no server"},
      {"NO_SUCH_DATASET", "`rbm datasets` shows those that exist"},
      {"NO_SUCH_JOB", "`rbm jobs` shows those that exist"},
      {"NO_SUCH_MODEL", "`rbm list` shows those that exist"},
      {"NO_SUCH_VERSION", "`rbm versions {model}` lists them"},
      {"NO_USABLE_COLUMN", "--type"},
      {"NOT_A_DATE", "--missing"},
      {"NOT_A_NUMBER", "--missing"},
      {"OUTSIDE_SCALE", "--scale or --type"},
      {"TEXT_AMONG_NUMBERS", "--missing, or --type {column}=categorical"},
      {"UNSEEN_CATEGORY", "--unseen-as-missing"},
  };
  const auto found = remedies.find(error.info().reason);
  if (found == remedies.end()) return OneLine(error.what());
  std::string remedy = found->second;
  for (const auto& [name, value] : error.info().metadata)
    absl::StrReplaceAll({{"{" + name + "}", value}}, &remedy);
  return OneLine(fmt::format("{} ({})", error.what(), WithDataDir(remedy, data_dir)));
}

}  // namespace rbm::cli
