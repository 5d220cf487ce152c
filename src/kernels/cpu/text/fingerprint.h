// The hashes that stay the same from one TensorFlow release to the next.
#pragma once

#include <cstdint>
#include <string_view>

namespace runnel::cpu {

uint64_t fingerprint(std::string_view text);
uint64_t chain_fingerprints(uint64_t first, uint64_t second);

}  // namespace runnel::cpu
