// Passes on the plug-in named by REAL_PLUGIN, with the fault named by FAULT.
#include <dlfcn.h>

#include <cstdlib>
#include <string_view>
#include <vector>

#include "backend/abi.h"

[[gnu::visibility("default")]] const RnPlugin* runnel_plugin_v1(const RnHost* host, RnStatus* status) {
  void* real = dlopen(std::getenv("REAL_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
  static RnPlugin table =
      *reinterpret_cast<decltype(&runnel_plugin_v1)>(dlsym(real, RN_PLUGIN_ENTRY_NAME))(host, status);
  static std::vector<RnKernelRow> rows(table.kernels, table.kernels + table.kernel_count);
  table.kernels = rows.data();

  const std::string_view fault = std::getenv("FAULT");
  if (fault == "release") ++table.abi_version;
  const bool swaps_softmax = fault == "portable" && fault == table.variant;
  for (RnKernelRow& row : rows) {
    const std::string_view op = row.op;
    if (fault == "kernel" && op == "MaxPoolGrad") row.op = "Absent";
    if (fault == "bits" && op == "AssignAddVariableOp") row.op = "AssignSubVariableOp";
    if (fault == "bits" && op == "AssignSubVariableOp") row.op = "AssignAddVariableOp";
    if (swaps_softmax && op == "Softmax") row.op = "LogSoftmax";
    if (swaps_softmax && op == "LogSoftmax") row.op = "Softmax";
  }
  return &table;
}
