// A model's inputs from CSV and its relatives, as spreadsheets, NumPy and pandas save them.
#pragma once

#include "cli/data/cells.h"

namespace runnel::cli {

// What is not given is worked out from the file.
struct CsvOptions {
  std::optional<char> separator;
  std::optional<size_t> skipped_lines;  // the last of them is the header
};

// If one tensor is wanted, that is the whole table or the column with its name. Several are columns with their names.
// It finds at least one of them, or throws std::runtime_error.
NamedValues decode_csv(std::string_view contents, std::span<const TensorSpec> wanted, const CsvOptions& options = {});

}  // namespace runnel::cli
