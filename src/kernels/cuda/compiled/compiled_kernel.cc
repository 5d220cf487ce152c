#include "kernels/cuda/compiled/compiled_kernel.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <unordered_map>

namespace runnel::cuda {
namespace {

constexpr size_t kMaxKernels = 8192;
constexpr int kOldestArchitecture = 75;

void check_driver(CUresult result, const char* action, const char* details = "") {
  if (result == CUDA_SUCCESS) return;
  const char* reason = "unknown error";
  driver().describe_error(result, &reason);
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Code::kResourceExhausted : Code::kInternal, "CUDA failed while ", action,
       ": ", reason ? reason : "unknown error", *details != 0 ? ": " : "", details);
}

bool is_compiling_wanted() {
  const char* setting = std::getenv("RUNNEL_CUDA_COMPILE");
  const std::string_view value = setting ? setting : "";
  require(value.empty() || value == "0" || value == "1", "RUNNEL_CUDA_COMPILE must be 0 or 1, but is '", value, "'");
  return value != "0";
}

bool cannot_compile(CUresult result) {
  return result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND || result == CUDA_ERROR_JIT_COMPILATION_DISABLED ||
         result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

}  // namespace

const CompiledKernel* CompiledKernel::find(const Card& card, const std::string& key, const char* name,
                                           const std::function<std::string()>& module) {
  struct Entry {
    std::mutex mutex;  // so that only those who need this kernel wait for it
    bool is_tried = false;
    CompiledKernel kernel;
  };
  static std::mutex mutex;
  static auto* const cards = new std::map<const Card*, std::unordered_map<std::string, Entry>>;
  static const bool is_wanted = is_compiling_wanted();
  if (!is_wanted || card.code_architecture() < kOldestArchitecture) return nullptr;
  std::unique_lock all_locked(mutex);
  auto& entries = (*cards)[&card];
  if (entries.size() == kMaxKernels && !entries.contains(key)) return nullptr;
  Entry& entry = entries[key];
  all_locked.unlock();
  const std::lock_guard lock(entry.mutex);
  if (!entry.is_tried) entry.kernel.compile(card, name, module());
  entry.is_tried = true;
  return entry.kernel.function_ ? &entry.kernel : nullptr;
}

void CompiledKernel::compile(const Card& card, const char* name, const std::string& module) {
  const CurrentCard current(card.ordinal());
  char log[512] = {};
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};  // NOLINT(performance-no-int-to-ptr)
  CUmodule loaded = nullptr;
  const CUresult result = driver().load_module(&loaded, module.c_str(), std::size(options), options, values);
  if (cannot_compile(result)) return;
  check_driver(result, "compiling a kernel", log);
  CUfunction function = nullptr;
  int static_bytes = 0;
  check_driver(driver().module_function(&function, loaded, name), "loading a kernel");
  check_driver(driver().function_attribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
               "loading a kernel");
  check_driver(driver().set_function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                               static_cast<int>(card.shared_bytes()) - static_bytes),
               "preparing a kernel");
  function_ = function;
}

void CompiledKernel::launch(const Card& card, const Grid& grid, void* argument) const {
  const Card::Stream stream = card.stream();
  CUlaunchAttribute early{};
  early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{grid.blocks.x,
                              1,
                              1,
                              grid.threads.x,
                              1,
                              1,
                              static_cast<unsigned>(grid.shared_bytes),
                              stream,
                              &early,
                              starts_kernels_early(card.code_architecture()) ? 1U : 0U};
  check_driver(driver().launch(&config, function_, &argument, nullptr), "launching a kernel");
}

}  // namespace runnel::cuda
