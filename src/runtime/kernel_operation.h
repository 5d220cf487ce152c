// Runs a plug-in's kernel as an Operation.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/abi.h"
#include "base/attrs.h"
#include "runtime/operation.h"

namespace runnel {

struct KernelRequest {
  const RnKernelRow& row;
  const Attrs& attrs;
  std::string node_name;
  std::vector<DType> output_dtypes;
  Device* device;
  bool strict_determinism;
};

std::unique_ptr<Operation> make_kernel_operation(KernelRequest request);

// What the core offers to plug-ins.
const RnHost& host_services();

// Reads the masks of RnKernelRow.
constexpr bool mask_has(uint64_t mask, size_t position) {
  return ((mask >> (position < 63 ? position : 63)) & 1U) != 0;
}

}  // namespace runnel
