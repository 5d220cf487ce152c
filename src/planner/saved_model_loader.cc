#include "planner/saved_model_loader.h"

#include <algorithm>

#include "base/error.h"
#include "formats/checkpoint_index.h"
#include "formats/checkpoint_reader.h"
#include "formats/files.h"
#include "graph/function.h"
#include "graph/graph.h"
#include "graph/graph_def.h"
#include "planner/engine_state.h"

namespace runnel {
namespace {

bool is_variable(const NodeDef& node) {
  return node.op == "VarHandleOp" || node.op == "VariableV2" || node.op == "Variable";
}

// Runs the nodes that set a model up, with the paths of its files fed to them.
class SetUp {
 public:
  SetUp(Session& session, int64_t timeout_ms) : session_(session), timeout_ms_(timeout_ms) {}

  void feed(const std::string& tensor, const std::string& path) {
    const Output feed = session_.graph().find_output(tensor);
    if (std::ranges::find(feeds_, feed) != feeds_.end()) return;
    feeds_.push_back(feed);
    paths_.push_back(Tensor::from_string(path));
  }

  void run(const std::string& name) {
    Node* target = session_.graph().find(TensorName::parse(name).node);
    if (!target) fail(Code::kNotFound, "the graph has no node '", name, "'");
    session_.run({.feeds = feeds_, .feed_values = paths_, .targets = {&target, 1}, .timeout_ms = timeout_ms_});
  }

 private:
  Session& session_;
  int64_t timeout_ms_;
  std::vector<Output> feeds_;
  std::vector<Tensor> paths_;
};

}  // namespace

LoadedModel load_saved_model(const std::string& directory, std::span<const std::string> tags,
                             const std::shared_ptr<Graph>& graph, const SessionConfig& config, int64_t timeout_ms) {
  MetaGraph model = read_meta_graph(directory, tags);
  const std::string prefix = variables_prefix(directory);
  // A frozen model may still name the saver that it was trained with.
  const bool restores =
      model.info.saver && (path_exists(index_path(prefix)) || std::ranges::any_of(model.graph.nodes, is_variable));
  // The lock is recursive, and nobody else has the session yet, so its runs cannot wait on another thread.
  const std::lock_guard lock(graph->mutex());
  LibraryTransaction functions(graph->library());
  GraphTransaction transaction(*graph);
  std::string_view doing = "import";
  try {
    import_graph(*graph, std::move(model.graph));
    doing = "start a session for";
    auto session = std::make_unique<Session>(graph, config);
    doing = "restore";
    SetUp set_up(*session, timeout_ms);
    for (const Asset& asset : model.info.assets) set_up.feed(asset.tensor, asset.path);
    if (restores) {
      CheckpointReader(prefix, session->engine().state().files).check_shards();
      SetUp restore = set_up;
      restore.feed(model.info.saver->filename_tensor, prefix);
      restore.run(model.info.saver->restore_op);
    }
    doing = "initialise";
    if (!model.info.init_op.empty()) set_up.run(model.info.init_op);
    transaction.commit();
    functions.commit();
    return {std::move(session), std::move(model.info), std::move(model.bytes)};
  } catch (const Error&) {
    rethrow_with_context(cat("cannot ", doing, " the model '", model.path, "'"));
  }
}

}  // namespace runnel
