// The entry point of librunnel_cpu.so.
#include "backend/kernel_table.h"
#include "backend/status.h"
#include "kernels/common/families.h"
#include "kernels/cpu/simd/target.h"

namespace runnel::cpu {

#define RUNNEL_FAMILY(family) void register_##family##_kernels(KernelTable& table);
#include "kernels/cpu/families.def"
#undef RUNNEL_FAMILY

namespace {

struct CpuPlugin {
  explicit CpuPlugin(const RnHost* host) : table(host) {
    choose_target();
    register_common_kernels(table);
#define RUNNEL_FAMILY(family) register_##family##_kernels(table);
#include "kernels/cpu/families.def"
#undef RUNNEL_FAMILY
    plugin = {RN_PLUGIN_ABI_VERSION, "CPU",  target_name(active_target()), table.rows().data(),
              table.rows().size(),   nullptr};
  }

  KernelTable table;
  RnPlugin plugin{};
};

}  // namespace
}  // namespace runnel::cpu

[[gnu::visibility("default")]] const RnPlugin* runnel_plugin_v1(const RnHost* host, RnStatus* status) {
  return runnel::guarded(status, [&] {
    static const auto* const instance = new runnel::cpu::CpuPlugin(host);
    return &instance->plugin;
  });
}
