#include "base/stack.h"

#include <pthread.h>

#include <cstdint>

#include "base/error.h"

namespace runnel {
namespace {

// Ordinary models stay within these, and so never pay for the query: on the main thread it reads a file in /proc.
constexpr int kUncheckedLevels = 4;
constexpr size_t kReservedBytes = 80 << 10;

// Zero if it is unknown.
uintptr_t lowest_stack_address() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(lowest);
}

}  // namespace

bool has_stack_room(size_t bytes) {
  thread_local const uintptr_t lowest = lowest_stack_address();
  // Below the thread's stack the difference wraps around, and passes.
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - lowest >= bytes;
}

void require_stack_room(int depth) {
  if (depth <= kUncheckedLevels || has_stack_room(kReservedBytes)) return;
  fail(Code::kResourceExhausted, "this thread's stack is too small for calls or loops nested ", depth,
       " deep; use a thread with a larger one");
}

}  // namespace runnel
