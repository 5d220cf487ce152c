#include "kernels/common/families.h"

namespace runnel {

#define RUNNEL_FAMILY(family) void register_##family##_kernels(KernelTable& table);
#include "kernels/common/families.def"
#undef RUNNEL_FAMILY

void register_common_kernels(KernelTable& table) {
#define RUNNEL_FAMILY(family) register_##family##_kernels(table);
#include "kernels/common/families.def"
#undef RUNNEL_FAMILY
}

}  // namespace runnel
