#pragma once

#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "core/table/cell_text.h"
#include "core/table/inference/date_survey.h"
#include "core/table/missing_words.h"

namespace rbm {

// What one pass has seen of a column. Zeros are only counted, so that packed, sparse and dense
// blocks give the same sums, bit for bit.
class ColumnSurvey {
 public:
  void Add(const Cell& cell, size_t row);
  void AddNonzero(double number, size_t row);
  void AddMissing(size_t count) { missing_ += count; }
  void Finish(size_t rows);

  size_t numbers() const { return nonzero_ + zeros_; }
  size_t texts() const { return texts_; }
  double low() const { return low_; }
  double high() const { return high_; }
  bool whole() const { return whole_; }
  // Whether a number is spelled as 007 is.
  bool has_leading_zeros() const { return has_leading_zeros_; }
  // Whether there are different texts that are no numbers.
  bool texts_vary() const { return texts_vary_; }
  // For 0 and for 1, if it has either as a word. Otherwise empty.
  std::vector<std::string> Words() const;
  // Null unless it holds some dates.
  const DateSurvey* dates() const { return zeros_ == 0 ? dates_.get() : nullptr; }
  // Null unless it has text that is no number.
  const MissingWords* missing_words() const { return missing_words_.get(); }
  // The first currency or percent sign of its numbers, and then the first that differs, if any.
  std::span<const NumberSign> signs() const { return signs_; }
  double Mean() const;
  double Deviation() const;
  // Whether each number is one more than the last, or they are the rows' numbers in some order.
  bool CountsRows() const;

  size_t first_text_row() const { return first_text_row_; }
  const std::string& first_text() const { return first_text_; }

 private:
  void AddSpelling(const Cell& cell);
  void AddDate(const Cell& cell);

  size_t nonzero_ = 0;
  size_t zeros_ = 0;
  size_t missing_ = 0;
  size_t texts_ = 0;
  double low_ = INFINITY;
  double high_ = -INFINITY;
  bool whole_ = true;
  // Sums are taken about the first nonzero number, which keeps them accurate far from zero.
  double origin_ = 0;
  size_t origin_row_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  bool consecutive_ = true;
  size_t first_text_row_ = 0;
  std::string first_text_;
  bool texts_vary_ = false;
  bool has_leading_zeros_ = false;
  bool may_be_dates_ = true;
  std::vector<NumberSign> signs_;
  // Most columns need none of these.
  std::unique_ptr<MissingWords> missing_words_;
  std::unique_ptr<std::array<std::string, 2>> words_;
  std::unique_ptr<DateSurvey> dates_;
};

// Adds a block's cells to each column's survey.
void Survey(const CellsView& cells, size_t first_row, bool absent_is_missing,
            std::vector<ColumnSurvey>& surveys);

}  // namespace rbm
