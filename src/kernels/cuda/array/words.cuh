// Data is moved by width, whatever its dtype.
#pragma once

#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {

// Calls `body.operator()<Word>()` with a type of `bytes` bytes, a power of two up to 16.
template <class Body>
void with_word(size_t bytes, Body body) {
  switch (bytes) {
    case 1:
      return body.template operator()<uint8_t>();
    case 2:
      return body.template operator()<uint16_t>();
    case 4:
      return body.template operator()<uint32_t>();
    case 8:
      return body.template operator()<uint64_t>();
    default:
      return body.template operator()<Pack<uint64_t, 2>>();
  }
}

}  // namespace runnel::cuda
