// `runnel selfcheck`: whether this installation computes the bits that every installation must.
#pragma once

namespace runnel::cli {

struct SelfcheckOptions {
  bool as_json = false;
};

// Prints the report, and then throws the first cause of failure if there is one.
void selfcheck_command(const SelfcheckOptions& options);

}  // namespace runnel::cli
