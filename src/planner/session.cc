#include "planner/session.h"

#include <shared_mutex>
#include <unordered_map>

#include "base/error.h"
#include "graph/graph.h"
#include "planner/lower.h"
#include "planner/plan.h"
#include "runtime/device.h"

namespace runnel {
namespace {

constexpr size_t kMaxPlans = 256;

// The addresses and indices of a request's endpoints.
std::string key_of(const RunRequest& request) {
  std::string key;
  const auto append = [&](auto value) { key.append(reinterpret_cast<const char*>(&value), sizeof value); };
  for (const std::span<const Output> tensors : {request.feeds, request.fetches}) {
    append(tensors.size());
    for (const Output& tensor : tensors) {
      append(tensor.node);
      append(tensor.index);
    }
  }
  append(request.targets.size());
  for (const Node* target : request.targets) append(target);
  for (const Node* node : request.finished) append(node);
  return key;
}

}  // namespace

class Session::PlanCache {
 public:
  struct Entry {
    std::shared_ptr<const Plan> plan;
    std::vector<DType> feed_dtypes;
  };

  std::shared_ptr<const Entry> find_or_compile(const Graph& graph, Engine& engine, const RunRequest& request) {
    std::string key = key_of(request);
    if (auto entry = find(key, graph.revision())) return entry;
    const std::lock_guard graph_lock(graph.mutex());
    if (auto entry = find(key, graph.revision())) return entry;
    auto entry = compile(graph, engine, request);
    const std::unique_lock lock(mutex_);
    if (std::exchange(revision_, graph.revision()) != graph.revision() || entries_.size() >= kMaxPlans) entries_.clear();
    return entries_[std::move(key)] = std::move(entry);
  }

 private:
  std::shared_ptr<const Entry> find(const std::string& key, uint64_t revision) const {
    const std::shared_lock lock(mutex_);
    const auto found = entries_.find(key);
    return found != entries_.end() && revision == revision_ ? found->second : nullptr;
  }

  static std::shared_ptr<const Entry> compile(const Graph& graph, Engine& engine, const RunRequest& request) {
    auto entry = std::make_shared<Entry>();
    for (const Output& feed : request.feeds) {
      graph.check_output(feed);
      entry->feed_dtypes.push_back(feed.dtype());
    }
    for (const Output& fetch : request.fetches) graph.check_output(fetch);
    for (const Node* target : request.targets) {
      require(target && target->graph == &graph, "a target is missing, or belongs to another graph");
    }
    Block block = lower_graph(graph, {request.feeds, request.fetches, request.targets, request.finished});
    entry->plan = compile_plan(engine.state(), graph.library(), std::move(block));
    return entry;
  }

  mutable std::shared_mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Entry>> entries_;
  uint64_t revision_ = 0;
};

Session::Session(std::shared_ptr<Graph> graph, const SessionConfig& config)
    : graph_(std::move(graph)), engine_(config), plans_(std::make_unique<PlanCache>()) {}

Session::~Session() = default;

std::vector<Tensor> Session::run(const RunRequest& request) {
  require(request.feeds.size() == request.feed_values.size(), "each feed needs one value");
  const std::shared_ptr<const PlanCache::Entry> entry = plans_->find_or_compile(*graph_, engine_, request);
  for (size_t i = 0; i < request.feeds.size(); ++i) {
    const DType given = request.feed_values[i].dtype();
    const DType expected = entry->feed_dtypes[i];
    require(is_valid(given) && (given == expected || expected == DType::kInvalid), "'", request.feeds[i],
            "' has dtype ", expected, ", but was fed ", given);
  }
  std::vector<Tensor> results = entry->plan->run(engine_.state(), request.feed_values, request.timeout_ms);
  for (size_t i = 0; i < results.size(); ++i) {
    require(results[i].has_value(), "'", request.fetches[i], "' has no value: it lies on a branch that was not taken");
    if (results[i].device()) results[i] = copy_to(results[i], nullptr);
  }
  return results;
}

}  // namespace runnel
