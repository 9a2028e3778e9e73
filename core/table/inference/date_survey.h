#pragma once

#include "core/table/cells.h"
#include "core/table/date_text.h"

namespace rbm {

// Finds out whether a column holds dates, and how it writes them. It gives up after a few cells
// that are none, so that other columns cost nothing.
class DateSurvey {
 public:
  // `cell` is not missing. Returns false once there is no need for more.
  bool Add(const Cell& cell);

  // Whether at least nine cells in ten are dates.
  bool found() const { return dates_ != 0 && dates_ >= 9 * others_; }
  bool found_any() const { return dates_ != 0; }
  // A cell that can be read with the day or the month first, if every cell can. Otherwise empty.
  std::string Ambiguity() const;
  DateStyle Style(bool day_first) const;

 private:
  struct Reading {
    std::string_view pattern;
    ParsedDate fullest;
  };
  // The patterns that all dates so far fit.
  std::vector<Reading> readings_;
  // Those of ISO 8601, which any column may have among its own.
  std::optional<ParsedDate> standard_;
  std::string example_;
  size_t dates_ = 0;
  size_t others_ = 0;
};

}  // namespace rbm
