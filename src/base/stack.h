// Keeps recursion on the depth of an input inside the calling thread's stack, however small the host made that.
#pragma once

#include <cstddef>

namespace runnel {

// Always true on a stack that the host manages itself, such as a coroutine's.
bool has_stack_room(size_t bytes);

// Fails with RESOURCE_EXHAUSTED unless there is room for another level, and for the kernel or parser under it. The
// first few levels always pass.
void require_stack_room(int depth);

}  // namespace runnel
