// Writes a session's graph and state as a SavedModel.
#pragma once

#include <string>

#include "formats/saved_model.h"
#include "planner/session.h"

namespace runnel {

// Saves every initialised variable and mutable table, and adds the nodes that restore them to the saved copy of the
// graph alone. A kill or a failure leaves an earlier model in `directory` whole. Call it without the graph's lock.
//
// Of a signature's tensor only `key` and `tensor` are needed: the graph supplies a missing dtype or shape.
// `info.saver` is ignored. For a session that was loaded, start from its ModelInfo, so that its assets and initialiser
// are kept.
void save_saved_model(Session& session, const std::string& directory, ModelInfo info);

}  // namespace runnel
