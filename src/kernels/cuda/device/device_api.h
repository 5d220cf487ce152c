// The cards, as the core sees them.
#pragma once

#include "backend/device_abi.h"

namespace runnel::cuda {

const RnDeviceApi& device_api();

// The lowest compute capability that this build has code for, as 10 * major + minor.
int oldest_architecture();

}  // namespace runnel::cuda
