// How the cost of importing and first running a graph grows with its size. Each case runs in a process of its own.
//
//   graph_scale_benchmark [NODES...]
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "runnel/runnel.hpp"

namespace {

using Names = std::vector<std::string>;

// The wire format, written by hand so that making the file is no part of the library's peak memory.
std::string varint(size_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
std::string number(int field, size_t value) { return varint(field << 3) + varint(value); }
std::string message(int field, const std::string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}
std::string attr(const std::string& name, const std::string& value) {
  return message(5, message(1, name) + message(2, value));
}

std::string node(const std::string& name, const std::string& op, const Names& inputs, const std::string& attrs = "") {
  std::string bytes = message(1, name) + message(2, op);
  for (const std::string& input : inputs) bytes += message(3, input);
  return message(1, bytes + attr(inputs.empty() ? "dtype" : "T", number(6, TF_FLOAT)) + attrs);
}

std::string one(const std::string& name) {
  const std::string tensor = number(1, TF_FLOAT) + message(4, std::string("\0\0\x80\x3f", 4));
  return node(name, "Const", {}, attr("value", message(8, tensor)));
}

std::string name(int i) { return "n" + std::to_string(i); }

// Each of these leads from "x" to "y".
std::string chain(int nodes, const std::string& op, const Names& more_inputs) {
  std::string bytes;
  for (int i = 0; i < nodes; ++i) {
    Names inputs = {i == 0 ? "x" : name(i - 1)};
    inputs.insert(inputs.end(), more_inputs.begin(), more_inputs.end());
    bytes += node(i == nodes - 1 ? "y" : name(i), op, inputs);
  }
  return bytes;
}
std::string additions(int nodes) { return chain(nodes, "AddV2", {"one"}); }
std::string identities(int nodes) { return chain(nodes, "Identity", {}); }
std::string negations(int nodes) { return chain(nodes, "Neg", {}); }

// The branches differ in an attribute, so none can stand in for another.
std::string fan(int nodes) {
  std::string bytes;
  Names branches;
  for (int i = 0; i < nodes; ++i) {
    const auto slope = static_cast<float>(i);
    const std::string alpha = '\x25' + std::string(reinterpret_cast<const char*>(&slope), sizeof slope);
    bytes += node(branches.emplace_back(name(i)), "LeakyRelu", {"x"}, attr("alpha", alpha));
  }
  return bytes + node("y", "AddN", branches, attr("N", number(3, nodes)));
}

struct Case {
  const char* name;
  std::string (*body)(int nodes);
  bool is_fed;
  bool differentiates;
};

constexpr Case kCases[] = {{"constant chain", additions, false, false},
                           {"fed chain", additions, true, false},
                           {"identity chain", identities, true, false},
                           {"wide fan", fan, true, false},
                           {"gradient of a chain", negations, true, true}};

void measure(const Case& test, int nodes) {
  const std::string bytes = (test.is_fed ? node("x", "Placeholder", {}) : one("x")) + one("one") + test.body(nodes);
  // Processor time, since all the work is on one thread.
  auto lap = [last = std::clock()]() mutable {
    const std::clock_t now = std::clock();
    return static_cast<double>(now - std::exchange(last, now)) / CLOCKS_PER_SEC;
  };
  const runnel::Graph graph;
  const TF_Buffer buffer = {bytes.data(), bytes.size(), nullptr};
  const auto options = runnel::detail::own(TF_NewImportGraphDefOptions(), TF_DeleteImportGraphDefOptions);
  runnel::detail::checked(TF_GraphImportGraphDef, graph.get(), &buffer, options.get());
  const double importing = lap();
  TF_Output result = graph.output("y");
  if (test.differentiates) result = graph.add_gradients({result}, {graph.output("x")})[0];
  const double differentiating = lap();
  std::vector<runnel::Feed> feeds;
  if (test.is_fed) feeds.push_back({graph.output("x"), runnel::Tensor::scalar(1.0F)});
  const runnel::Session session(graph, 1);
  const float value = session.run(feeds, {result})[0].values<float>()[0];
  const double running = lap();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%-20s %9d %9.2f %11.2f %12.2f %9ld %10.0f\n", test.name, nodes, importing, differentiating, running,
              usage.ru_maxrss / 1024, value);
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<int> sizes = {100'000, 1'000'000};
  if (argc > 1) sizes.clear();
  for (int i = 1; i < argc; ++i) sizes.push_back(static_cast<int>(std::strtol(argv[i], nullptr, 10)));
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::printf("%-20s %9s %9s %11s %12s %9s %10s\n", "", "nodes", "import, s", "gradient, s", "first run, s", "peak, MB",
              "result");
  bool all_ran = true;
  for (const Case& test : kCases) {
    for (const int nodes : sizes) {
      const pid_t child = fork();
      if (child == 0) {
        measure(test, nodes);
        _exit(0);
      }
      int outcome = 1;
      waitpid(child, &outcome, 0);
      all_ran &= outcome == 0;
    }
  }
  return all_ran ? 0 : 1;
}
