#pragma once

#include <span>

#include "kernels/cuda/device/card.h"

namespace runnel::cuda {

// One launch makes many copies. The host's bytes travel as its argument, so they are free to be reused on return.
void copy_together(const Card& card, std::span<const RnCopy> copies);

}  // namespace runnel::cuda
