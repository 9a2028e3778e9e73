#pragma once

#include <functional>

#include "core/table/formats/byte_source.h"

namespace rbm {

struct Sequence {
  std::string name;
  // Letters in either case, and the marks - . * and ?, as the file has them.
  std::string residues;
  // Where it begins.
  size_t line = 0;
};

// Sets its argument to a file's next sequence, or returns false at the end.
using NextSequence = std::function<bool(Sequence&)>;

// `start` is a file's first bytes. A2M and A3M files are FASTA files too.
bool IsFasta(std::string_view start);
bool IsStockholm(std::string_view start);

// Reads either. The result borrows the source.
NextSequence ReadSequences(ByteSource& source, const std::string& encoding);

}  // namespace rbm
