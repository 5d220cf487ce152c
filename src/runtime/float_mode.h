#pragma once

#ifndef __x86_64__
#include <cfenv>
#endif

namespace runnel {

// Round to nearest, keep subnormals and mask all traps on this thread, then restore what the host program had.
class ScopedFloatMode {
 public:
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

#ifdef __x86_64__
  ScopedFloatMode() : saved_(__builtin_ia32_stmxcsr()) { __builtin_ia32_ldmxcsr(kDefaultControl); }
  ~ScopedFloatMode() { __builtin_ia32_ldmxcsr(saved_); }

 private:
  static constexpr unsigned kDefaultControl = 0x1f80;
  unsigned saved_;
#else
  ScopedFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~ScopedFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace runnel
