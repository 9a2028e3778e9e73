#include "core/table/inference/column_survey.h"

namespace rbm {

namespace {

// No for Yes, FALSE for TRUE, and so on.
std::string OppositeOf(const std::string& word) {
  constexpr std::array<std::string_view, 4> kWords{"no", "yes", "false", "true"};
  std::string opposite(
      kWords.at((std::ranges::find(kWords, LowerCase(word)) - kWords.begin()) ^ 1));
  for (size_t i = 0; i < opposite.size(); ++i) {
    if (word[std::min<size_t>(i, 1)] < 'a') opposite[i] -= 'a' - 'A';
  }
  return opposite;
}

}  // namespace

void ColumnSurvey::Add(const Cell& cell, size_t row) {
  constexpr size_t kLongestText = 100;
  if (!cell.number && !cell.text.empty()) {
    if (!missing_words_) missing_words_ = std::make_unique<MissingWords>();
    missing_words_->Add(cell);
  }
  if (cell.missing()) {
    ++missing_;
    return;
  }
  if (may_be_dates_ && cell.number != 0) AddDate(cell);
  if (cell.number) {
    if (!cell.text.empty()) AddSpelling(cell);
    if (*cell.number != 0) AddNonzero(*cell.number, row);
  } else if (texts_++ == 0) {
    first_text_row_ = row;
    first_text_ = cell.text.substr(0, kLongestText);
  } else {
    texts_vary_ = texts_vary_ || cell.text.substr(0, kLongestText) != first_text_;
  }
}

void ColumnSurvey::AddSpelling(const Cell& cell) {
  const std::string_view text = cell.text;
  has_leading_zeros_ |=
      text.size() > 1 && text[0] == '0' && text.find_first_not_of("0123456789") == text.npos;
  if (NumberSign sign = SignOf(text);
      !sign.empty() &&
      (signs_.empty() || (signs_.size() == 1 && signs_[0].Symbol() != sign.Symbol())))
    signs_.push_back(std::move(sign));
  if (!cell.is_word()) return;
  if (!words_) words_ = std::make_unique<std::array<std::string, 2>>();
  if (std::string& word = words_->at(cell.number == 0 ? 0 : 1); word.empty()) word = text;
}

void ColumnSurvey::AddDate(const Cell& cell) {
  // A number can only be one such as 20240131.
  may_be_dates_ = dates_ || !cell.number || (*cell.number > 1e7 && *cell.number < 1e8);
  if (!may_be_dates_) return;
  if (!dates_) dates_ = std::make_unique<DateSurvey>();
  may_be_dates_ = dates_->Add(cell);
  if (!may_be_dates_ && !dates_->found_any()) dates_.reset();
}

std::vector<std::string> ColumnSurvey::Words() const {
  if (!words_) return {};
  const auto& [no, yes] = *words_;
  return {no.empty() ? OppositeOf(yes) : no, yes.empty() ? OppositeOf(no) : yes};
}

void ColumnSurvey::AddNonzero(double number, size_t row) {
  if (nonzero_++ == 0) {
    origin_ = number;
    origin_row_ = row;
  }
  low_ = std::min(low_, number);
  high_ = std::max(high_, number);
  whole_ = whole_ && number == std::floor(number);
  // An infinite cell is refused later, with its place.
  const double offset = std::isfinite(number - origin_) ? number - origin_ : 0;
  consecutive_ = consecutive_ && offset == static_cast<double>(row - origin_row_);
  sum_ += offset;
  squares_ += offset * offset;
}

void ColumnSurvey::Finish(size_t rows) {
  if (!std::isfinite(origin_)) origin_ = 0;
  zeros_ = rows - nonzero_ - missing_ - texts_;
  if (zeros_ == 0) return;
  low_ = std::min(low_, 0.0);
  high_ = std::max(high_, 0.0);
  sum_ -= zeros_ * origin_;
  squares_ += zeros_ * origin_ * origin_;
}

double ColumnSurvey::Mean() const { return numbers() == 0 ? 0 : origin_ + sum_ / numbers(); }

double ColumnSurvey::Deviation() const {
  if (numbers() == 0) return 0;
  return std::sqrt(std::max(0.0, (squares_ - sum_ * sum_ / numbers()) / numbers()));
}

bool ColumnSurvey::CountsRows() const {
  const auto rows = static_cast<double>(numbers());
  if (!whole_ || missing_ + texts_ != 0 || rows < 3 || high_ - low_ + 1 != rows) return false;
  if (consecutive_ && zeros_ <= 1) return true;
  const auto near = [](double a, double b) { return std::abs(a - b) <= 1e-9 * std::abs(b); };
  return rows >= 10 && (low_ == 0 || low_ == 1) && near(Mean(), (low_ + high_) / 2) &&
         near(Deviation(), std::sqrt((rows * rows - 1) / 12));
}

void Survey(const CellsView& cells, size_t first_row, bool absent_is_missing,
            std::vector<ColumnSurvey>& surveys) {
  if (!cells.sparse.empty()) {
    std::vector<size_t> listed(absent_is_missing ? cells.cols() : 0);
    cells.sparse.ForEach([&](size_t r, size_t c, float value) {
      surveys[c].Add(std::isnan(value) ? Cell{} : Cell{value, {}}, first_row + r);
      if (absent_is_missing) ++listed[c];
    });
    for (size_t c = 0; c < listed.size(); ++c) surveys[c].AddMissing(cells.rows() - listed[c]);
    return;
  }
  for (size_t r = 0; r < cells.rows(); ++r) {
    if (cells.numbers.packed()) {
      ForEachOne(cells.numbers.bits().row(r),
                 [&](size_t c) { surveys[c].AddNonzero(1, first_row + r); });
      continue;
    }
    for (size_t c = 0; c < surveys.size(); ++c) {
      if (cells.has_text() || cells.numbers.floats().row(r)[c] != 0)
        surveys[c].Add(cells.At(r, c), first_row + r);
    }
  }
}

}  // namespace rbm
