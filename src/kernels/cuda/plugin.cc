// The entry point of librunnel_cuda.so.
#include "backend/kernel_table.h"
#include "backend/status.h"
#include "kernels/common/families.h"
#include "kernels/cuda/device/device_api.h"

namespace runnel::cuda {

#define RUNNEL_FAMILY(family) void register_##family##_kernels(KernelTable& table);
#include "kernels/cuda/families.def"
#undef RUNNEL_FAMILY

namespace {

struct CudaPlugin {
  explicit CudaPlugin(const RnHost* host) : table(host) {
    register_common_kernels(table);
#define RUNNEL_FAMILY(family) register_##family##_kernels(table);
#include "kernels/cuda/families.def"
#undef RUNNEL_FAMILY
    plugin = {RN_PLUGIN_ABI_VERSION, "GPU", "cuda", table.rows().data(), table.rows().size(), &device_api()};
  }

  KernelTable table;
  RnPlugin plugin{};
};

}  // namespace
}  // namespace runnel::cuda

[[gnu::visibility("default")]] const RnPlugin* runnel_plugin_v1(const RnHost* host, RnStatus* status) {
  return runnel::guarded(status, [&] {
    static const auto* const instance = new runnel::cuda::CudaPlugin(host);
    return &instance->plugin;
  });
}
