// Host memory for tensors. Large blocks are recycled, because a model asks for the same sizes on every run and the C
// library would return them to the kernel and fault them in again each time.
#pragma once

#include <cstddef>

namespace runnel {

// Aligned to kBufferAlignment. Fails with RESOURCE_EXHAUSTED.
void* allocate_host_memory(size_t size);
void free_host_memory(void* memory, size_t size) noexcept;

// Gives the recycled blocks back to the system.
void trim_host_memory() noexcept;

}  // namespace runnel
