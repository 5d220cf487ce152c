#pragma once

namespace runnel {

class KernelTable;

// Adds the kernels that every plug-in shares; see movement.h.
void register_common_kernels(KernelTable& table);

}  // namespace runnel
