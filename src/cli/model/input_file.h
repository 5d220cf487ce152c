// Reads an input's file, whatever its format.
#pragma once

#include "cli/data/csv.h"

namespace runnel::cli {

// The values of at least one of `wanted`. Throws std::runtime_error, which may be a MismatchError.
NamedValues decode_input_file(const std::string& path, std::string_view contents, std::span<const TensorSpec> wanted,
                              const CsvOptions& options);

}  // namespace runnel::cli
