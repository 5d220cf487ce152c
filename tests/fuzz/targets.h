// A target gives bytes to a part of the product, and returns whether that accepted them. A refusal must come as the
// product's own error: any other exception is a finding, as is a crash. Seeds are read relative to tests/.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace runnel::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  const char* name;
  bool (*run)(std::string_view bytes);
  Seeds (*seeds)();
};

#define RUNNEL_FUZZ_TARGET(name)            \
  bool fuzz_##name(std::string_view bytes); \
  Seeds name##_seeds();
#include "fuzz/targets.def"
#undef RUNNEL_FUZZ_TARGET

#define RUNNEL_FUZZ_TARGET(name) {#name, fuzz_##name, name##_seeds},
inline constexpr Target kTargets[] = {
#include "fuzz/targets.def"
};
#undef RUNNEL_FUZZ_TARGET

}  // namespace runnel::fuzz
