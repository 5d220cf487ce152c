#pragma once

#include <stdexcept>

namespace runnel::cli {

// A mistake in the command line, as opposed to a failure of the model or of a file.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace runnel::cli
