#include "runtime/plugins.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "backend/status.h"
#include "runtime/device.h"
#include "runtime/kernel_operation.h"
#include "runtime/nvidia_driver.h"

// The static library has the CPU plug-in inside, with its entry point under this name. Elsewhere it is null.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] decltype(runnel_plugin_v1) runnel_linked_cpu_plugin;

namespace runnel {
namespace {

// Runs when the library is loaded: its path may be relative, and the host may change directory later.
std::string own_directory() noexcept {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&own_directory), &info) == 0 || !info.dli_fname) return ".";
  char* resolved = realpath(info.dli_fname, nullptr);
  const std::string path = resolved ? resolved : info.dli_fname;
  std::free(resolved);
  return path.substr(0, path.rfind('/'));
}

const std::string* const library_directory = new std::string(own_directory());

const Plugin* start_plugin(std::string path, decltype(&runnel_plugin_v1) entry) {
  BoundaryStatus status;
  const RnPlugin* table = entry(&host_services(), &status);
  if (status.code != 0) refuse_plugin(path, static_cast<Code>(status.code), status.message);
  if (!table || table->abi_version != RN_PLUGIN_ABI_VERSION)
    refuse_plugin(path, Code::kFailedPrecondition, "it is of another release");
  return new Plugin(std::move(path), *table);
}

// TensorFlow 2.19's wheel makes its own RE2 global, whose objects have another layout than the plug-in expects.
const Plugin* load_cpu_plugin() {
  const bool is_beside_tensorflow = dlsym(RTLD_DEFAULT, "_ZN10tensorflow10OpRegistry6GlobalEv") != nullptr;
  return load_plugin("librunnel_cpu.so", is_beside_tensorflow ? own_symbols_first() : 0);
}

GpuSupport find_gpus() {
  GpuSupport support;
  try {
    load_nvidia_driver();
    const Plugin* plugin = &cuda_plugin();
    const RnDeviceApi& api = *plugin->table().devices;
    BoundaryStatus status;
    std::vector<RnDeviceInfo> cards(api.count(&status));
    for (size_t i = 0; i < cards.size() && status.code == 0; ++i) api.describe(static_cast<int>(i), &cards[i], &status);
    status.throw_if_failed();
    if (cards.empty()) fail(Code::kUnavailable, "no CUDA device is visible");
    support = {plugin, std::move(cards), ""};
  } catch (const Error& error) {
    support.why_not = error.message();
  }
  return support;
}

}  // namespace

// The loader maps a file without checking its length, and the process then dies of SIGBUS. Linkers write the section
// headers last, so a whole file reaches their end. Any other fault is the loader's to describe.
bool is_truncated_library(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (!file) return false;
  ElfW(Ehdr) header{};
  const bool is_elf = std::fread(&header, sizeof header, 1, file) == 1 && std::memcmp(&header, ELFMAG, SELFMAG) == 0;
  const long size = std::fseek(file, 0, SEEK_END) == 0 ? std::ftell(file) : -1;
  std::fclose(file);
  const uint64_t end = header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
  return is_elf && size >= 0 && static_cast<uint64_t>(size) < end;
}

std::string plugin_path(std::string_view file) {
  const char* chosen = secure_getenv("RUNNEL_PLUGIN_DIR");
  return chosen && *chosen ? cat(chosen, '/', file) : cat(*library_directory, "/runnel/", file);
}

void refuse_plugin(const std::string& path, Code code, std::string_view cause) {
  fail(code, "cannot use the plug-in ", path, ": ", cause);
}

// A sanitizer ends the process at that flag.
int own_symbols_first() { return dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") ? 0 : RTLD_DEEPBIND; }

void* plugin_entry(const std::string& path, const char* name, int dlopen_flags) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) refuse_plugin(path, Code::kNotFound, "there is no such file");
  if (is_truncated_library(path)) refuse_plugin(path, Code::kFailedPrecondition, "the file is truncated");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | dlopen_flags);
  if (!library) refuse_plugin(path, Code::kFailedPrecondition, dlerror());
  void* entry = dlsym(library, name);
  if (!entry) refuse_plugin(path, Code::kFailedPrecondition, cat("it does not export ", name));
  return entry;
}

const Plugin* load_plugin(std::string_view file, int dlopen_flags) {
  std::string path = plugin_path(file);
  const auto entry =
      reinterpret_cast<decltype(&runnel_plugin_v1)>(plugin_entry(path, RN_PLUGIN_ENTRY_NAME, dlopen_flags));
  return start_plugin(std::move(path), entry);
}

Plugin::Plugin(std::string path, const RnPlugin& table) : path_(std::move(path)), table_(table) {
  for (const RnKernelRow& row : rows()) rows_by_op_[row.op].push_back(&row);
}

std::span<const RnKernelRow* const> Plugin::rows_for(std::string_view op) const {
  const auto found = rows_by_op_.find(op);
  return found == rows_by_op_.end() ? std::span<const RnKernelRow* const>() : found->second;
}

// Plug-ins and devices are never unloaded: tensors and threads may outlive any point at which we could.
const Plugin& cpu_plugin() {
  static const Plugin* const plugin =
      runnel_linked_cpu_plugin ? start_plugin("(linked in)", runnel_linked_cpu_plugin) : load_cpu_plugin();
  return *plugin;
}

const Plugin& cuda_plugin() {
  static const Plugin* const plugin = load_plugin("librunnel_cuda.so");
  return *plugin;
}

const GpuSupport& gpu_support() {
  static const GpuSupport* const support = new GpuSupport(find_gpus());
  static const GpuSupport* const after_fork = new GpuSupport{support->plugin, {}, std::string(kNoGpuAfterFork)};
  static const uint32_t generation = fork_gate::generation();
  return support->plugin && generation != fork_gate::generation() ? *after_fork : *support;
}

Device& gpu_device(int ordinal) {
  static std::mutex mutex;
  static auto* const devices = new std::map<int, Device>();
  const GpuSupport& support = gpu_support();
  if (support.plugin && support.cards.empty()) fail(Code::kFailedPrecondition, support.why_not);
  require(ordinal >= 0 && ordinal < std::ssize(support.cards), "there is no GPU ", ordinal);
  const std::lock_guard lock(mutex);
  return devices->try_emplace(ordinal, *support.plugin->table().devices, ordinal, support.cards[ordinal].memory_bytes)
      .first->second;
}

}  // namespace runnel
