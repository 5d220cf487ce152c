// A model, and the call of it that the command line asks for.
#pragma once

#include "cli/model/model_file.h"

namespace runnel::cli {

struct ModelOptions {
  std::string path;
  std::string signature;
  std::vector<std::string> tags;
  std::vector<std::string> outputs;
  std::vector<std::string> initializers;
  std::vector<std::string> targets;
};

// Mistakes in names are thrown as UsageError.
struct CallableModel {
  // A signature's input by its key. Where there is no signature, any tensor.
  Port find_input(const std::string& name) const;
  // What the outputs and targets need, given that `fed` are fed.
  Operations needed(const OutputSet& fed) const;
  // The inputs that the call needs besides `fed`.
  std::vector<Port> unfed_inputs(const OutputSet& fed) const;
  // The inputs and outputs, to end a message with.
  std::string synopsis() const;
  // What to try after a run failed with this code, to end a message with.
  std::string advice_on(TF_Code code) const;
  // The path and the signature, for a report's first line.
  std::string title() const;

  ModelFile file;
  EntryPoint entry;                       // with the chosen outputs alone
  std::vector<std::string> initializers;  // nodes that run once, in this order
  std::vector<std::string> targets;       // nodes that run in each call
};

ModelFile read_model_file(const ModelOptions& options);
CallableModel choose_call(ModelFile file, const ModelOptions& options);

OutputSet fed_outputs(const std::vector<Feed>& feeds);

}  // namespace runnel::cli
