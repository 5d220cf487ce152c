// Finds and loads the device plug-ins, which lie in `runnel/` beside this library, or in RUNNEL_PLUGIN_DIR.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/device_abi.h"
#include "base/error.h"

namespace runnel {

class Device;

class Plugin {
 public:
  Plugin(std::string path, const RnPlugin& table);

  const std::string& path() const { return path_; }
  const RnPlugin& table() const { return table_; }
  std::span<const RnKernelRow> rows() const { return {table_.kernels, table_.kernel_count}; }
  std::span<const RnKernelRow* const> rows_for(std::string_view op) const;

 private:
  std::string path_;
  const RnPlugin& table_;
  std::unordered_map<std::string_view, std::vector<const RnKernelRow*>> rows_by_op_;
};

std::string plugin_path(std::string_view file);
[[noreturn]] void refuse_plugin(const std::string& path, Code code, std::string_view cause);

// Whether loading this shared object would kill the process.
bool is_truncated_library(const std::string& path);

// The flag for dlopen by which an object finds its own libraries' symbols before the process's.
int own_symbols_first();

// These fail, naming the file and the cause, if it cannot be loaded.
void* plugin_entry(const std::string& path, const char* name, int dlopen_flags = 0);
const Plugin* load_plugin(std::string_view file, int dlopen_flags = 0);
const Plugin& cpu_plugin();
const Plugin& cuda_plugin();

struct GpuSupport {
  const Plugin* plugin = nullptr;  // null unless a usable card was found, which a forked child then lacks
  std::vector<RnDeviceInfo> cards;
  std::string why_not;
};

// Loads the CUDA plug-in on first use, and only if a driver is installed.
const GpuSupport& gpu_support();

// Opens a card on first use.
Device& gpu_device(int ordinal);

}  // namespace runnel
