// Turns a SavedModel directory into a session that is ready to run.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "formats/saved_model.h"
#include "planner/session.h"

namespace runnel {

struct LoadedModel {
  std::unique_ptr<Session> session;
  ModelInfo info;
  std::string meta_graph;  // the serialised MetaGraphDef
};

// Imports the graph with these tags into `graph`, restores its variables and runs its initialiser, each run within
// `timeout_ms`. A failure takes the imported nodes back.
LoadedModel load_saved_model(const std::string& directory, std::span<const std::string> tags,
                             const std::shared_ptr<Graph>& graph, const SessionConfig& config, int64_t timeout_ms = 0);

}  // namespace runnel
