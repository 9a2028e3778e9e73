#pragma once

#include "core/table/formats/record_tests.h"

namespace rbm {

// A file's start, cut at one delimiter.
struct Split {
  // `whole` says that the text is all of the file.
  Split(std::string_view text, bool whole, char at);

  char delimiter;
  std::vector<Record> records;
  std::vector<Record> comments;
  // The most common number of cells, and how many records have it.
  size_t width = 0;
  size_t agreeing = 0;
};

// At the delimiter that fits best.
Split ChooseSplit(std::string_view text, bool whole);

}  // namespace rbm
