#include "kernels/cpu/simd/target.h"

#include <cstdlib>
#include <string_view>

#include "base/error.h"

namespace runnel::cpu {
namespace {

Target chosen_target = Target::kPortable;

Target best_target() {
#ifdef __x86_64__
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  if (has_avx2) return has_avx512 ? Target::kAvx512 : Target::kAvx2;
#endif
  return Target::kPortable;
}

Target target_cap() {
  const char* setting = std::getenv("RUNNEL_CPU_TARGET");
  if (!setting || *setting == '\0') return Target::kAvx512;
  for (const Target target : {Target::kPortable, Target::kAvx2, Target::kAvx512}) {
    if (std::string_view(setting) == target_name(target)) return target;
  }
  fail(Code::kInvalidArgument, "RUNNEL_CPU_TARGET is '", setting, "'; use portable, avx2 or avx512");
}

}  // namespace

void choose_target() { chosen_target = target_cap() < best_target() ? target_cap() : best_target(); }

Target active_target() { return chosen_target; }

const char* target_name(Target target) {
  if (target == Target::kPortable) return "portable";
  return target == Target::kAvx2 ? "avx2" : "avx512";
}

}  // namespace runnel::cpu
