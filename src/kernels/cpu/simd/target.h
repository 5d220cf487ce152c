// Which build of the hot loops runs: the best that the CPU has, capped by RUNNEL_CPU_TARGET.
//
// A file of hot loops is compiled once per target by Highway:
//
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "kernels/cpu/family/loops.cc"
//   #include <hwy/foreach_target.h>
//   #include "kernels/cpu/simd/lanes-inl.h"
//   HWY_BEFORE_NAMESPACE();
//   namespace runnel::cpu::HWY_NAMESPACE { void loop(...) { ... } }
//   HWY_AFTER_NAMESPACE();
//   #if HWY_ONCE
//   namespace runnel::cpu { void loop(...) { RUNNEL_FOR_TARGET(loop)(...); } }
//   #endif
//
// Highway's own dispatch is not used, because its choice is shared with any other user of Highway in the process.
#pragma once

namespace runnel::cpu {

enum class Target { kPortable, kAvx2, kAvx512 };

// Set once, when the plug-in is loaded. Fails on a bad RUNNEL_CPU_TARGET.
void choose_target();
Target active_target();
const char* target_name(Target target);

}  // namespace runnel::cpu

// The active target's version of a function. The arguments are its name, with any template arguments.
#if defined(__x86_64__) && !defined(HWY_COMPILE_ONLY_STATIC)
#define RUNNEL_FOR_TARGET(...)                                                             \
  (::runnel::cpu::active_target() == ::runnel::cpu::Target::kAvx512 ? &N_AVX3::__VA_ARGS__ \
   : ::runnel::cpu::active_target() == ::runnel::cpu::Target::kAvx2 ? &N_AVX2::__VA_ARGS__ \
                                                                    : &HWY_STATIC_DISPATCH() __VA_ARGS__)
#else
#define RUNNEL_FOR_TARGET(...) (&HWY_STATIC_DISPATCH() __VA_ARGS__)
#endif
