#include "selfcheck_command.h"

#include <cinttypes>
#include <cstdio>

#include "exercises.h"

namespace runnel::cli {
namespace {

// An installation that was built with the CUDA plug-in is incomplete without it, even where there is no card.
constexpr bool kBuiltWithCuda = RUNNEL_BUILT_WITH_CUDA;
constexpr int kThreadCounts[] = {1, 3};

struct PluginReport {
  std::string device_type;
  std::string path;  // empty if it is not loaded
  std::string error;
};

struct CheckReport {
  std::string device;
  std::string name;
  std::string digest;  // empty if it did not run to the end
  std::string expected;
  std::string error;
};

struct Report {
  std::vector<PluginReport> plugins;
  std::string cpu_target;
  std::vector<std::string> gpus;
  std::string why_no_gpu;
  std::vector<CheckReport> checks;
  std::vector<std::string> failures;
};

std::string hexadecimal(uint64_t value) {
  char text[17];
  std::snprintf(text, sizeof text, "%016" PRIx64, value);
  return text;
}

bool inspect_plugin(Report& report, const char* device_type, bool is_required) {
  PluginReport& plugin = report.plugins.emplace_back(PluginReport{device_type});
  try {
    plugin.path = detail::checked(RN_PluginPath, device_type);
  } catch (const Error& error) {
    const bool is_failure = is_required || error.code() != TF_NOT_FOUND;
    plugin.error = is_failure ? error.what() : "not part of this installation";
    if (is_failure) report.failures.push_back(plugin.error);
  }
  return plugin.error.empty();
}

void inspect_gpus(Report& report) {
  const Status status;
  while (const char* name = RN_GpuName(static_cast<int>(report.gpus.size()), status.get())) {
    report.gpus.emplace_back(name);
  }
  if (report.gpus.empty()) report.why_no_gpu = TF_Message(status.get());
}

void run_check(Report& report, const Exercise& exercise, const std::string& device) {
  CheckReport& check =
      report.checks.emplace_back(CheckReport{device, exercise.name, "", hexadecimal(exercise.expected_digest)});
  try {
    for (const int threads : kThreadCounts) {
      check.digest = hexadecimal(run_exercise(exercise, "/device:" + device, threads));
      if (check.digest == check.expected) continue;
      check.error = "the digest is " + check.digest + " instead of " + check.expected + ", at " +
                    std::to_string(threads) + " thread(s)";
      break;
    }
  } catch (const Error& error) {
    check.digest.clear();
    check.error = error.what();
  }
  if (!check.error.empty()) report.failures.push_back(check.name + " on " + device + ": " + check.error);
}

Report make_report() {
  Report report;
  const bool can_compute = inspect_plugin(report, "CPU", true);
  inspect_plugin(report, "GPU", kBuiltWithCuda);
  inspect_gpus(report);
  if (!can_compute) return report;

  report.cpu_target = detail::checked(RN_CpuTarget);
  std::vector<std::string> devices = {"CPU:0"};
  for (size_t i = 0; i < report.gpus.size(); ++i) devices.push_back("GPU:" + std::to_string(i));
  const std::vector<Exercise> exercises = make_exercises();
  for (const std::string& device : devices) {
    for (const Exercise& exercise : exercises) run_check(report, exercise, device);
  }
  return report;
}

void print_text(const Report& report) {
  std::printf("runnel %s (TensorFlow C API %s)\n", RN_Version(), TF_Version());
  for (const auto& [device_type, path, error] : report.plugins) {
    std::printf("%s plug-in: %s\n", device_type.c_str(), (error.empty() ? path : error).c_str());
  }
  if (!report.cpu_target.empty()) std::printf("CPU target: %s\n", report.cpu_target.c_str());
  if (report.gpus.empty()) std::printf("GPU: none (%s)\n", report.why_no_gpu.c_str());
  for (size_t i = 0; i < report.gpus.size(); ++i) std::printf("GPU %zu: %s\n", i, report.gpus[i].c_str());
  for (const CheckReport& check : report.checks) {
    const bool passed = check.error.empty();
    std::printf("  %-6s %s %-17s %s\n", passed ? "ok" : "FAILED", check.device.c_str(), check.name.c_str(),
                (passed ? check.digest : check.error).c_str());
  }
  std::puts(report.failures.empty() ? "The installation works." : "The installation is faulty.");
}

// An empty text stands for a value that is absent.
std::string json_text(const std::string& text) {
  if (text.empty()) return "null";
  std::string json = "\"";
  for (const unsigned char c : text) {
    if (c < ' ' || c == '"' || c == '\\') {
      json += "\\u" + hexadecimal(c).substr(12);
    } else {
      json += static_cast<char>(c);
    }
  }
  return json + '"';
}

std::string json_object(std::initializer_list<std::pair<const char*, std::string>> fields) {
  std::string json;
  for (const auto& [key, value] : fields) json += (json.empty() ? "" : ", ") + json_text(key) + ": " + value;
  return "{" + json + "}";
}

template <class Item, class ToJson>
std::string json_array(const std::vector<Item>& items, ToJson to_json) {
  std::string json;
  for (const Item& item : items) json += (json.empty() ? "" : ", ") + to_json(item);
  return "[" + json + "]";
}

std::string plugin_json(const PluginReport& plugin) {
  return json_object({{"device_type", json_text(plugin.device_type)},
                      {"path", json_text(plugin.path)},
                      {"error", json_text(plugin.error)}});
}

std::string check_json(const CheckReport& check) {
  return json_object({{"device", json_text(check.device)},
                      {"name", json_text(check.name)},
                      {"digest", json_text(check.digest)},
                      {"expected", json_text(check.expected)},
                      {"error", json_text(check.error)}});
}

std::string report_json(const Report& report) {
  return json_object({{"ok", report.failures.empty() ? "true" : "false"},
                      {"version", json_text(RN_Version())},
                      {"api_level", json_text(TF_Version())},
                      {"plugins", json_array(report.plugins, plugin_json)},
                      {"cpu_target", json_text(report.cpu_target)},
                      {"gpus", json_array(report.gpus, json_text)},
                      {"why_no_gpu", json_text(report.why_no_gpu)},
                      {"checks", json_array(report.checks, check_json)},
                      {"failures", json_array(report.failures, json_text)}});
}

}  // namespace

void selfcheck_command(const SelfcheckOptions& options) {
  const Report report = make_report();
  if (options.as_json) {
    std::puts(report_json(report).c_str());
  } else {
    print_text(report);
  }
  std::fflush(stdout);
  if (!report.failures.empty()) throw std::runtime_error(report.failures.front());
}

}  // namespace runnel::cli
