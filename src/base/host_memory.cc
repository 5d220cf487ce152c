#include "base/host_memory.h"

#include <unistd.h>

#include <new>

#include "base/block_recycler.h"
#include "base/buffer.h"
#include "base/error.h"

namespace runnel {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kSmallestRecycled = SIZE_MAX;  // recycling would hide overruns and stale pointers
#else
constexpr size_t kSmallestRecycled = size_t{32} << 10;
#endif

// The kernel may grant more than it has, and kill the process when the pages are touched.
size_t physical_memory() {
  static const size_t size = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

void* try_allocate(size_t size) {
  if (size < kSmallestRecycled) {
    // Aligning by hand is several times faster than the C library's aligned allocation.
    auto* block = static_cast<unsigned char*>(operator new(size + kBufferAlignment, std::nothrow));
    if (!block) return nullptr;
    note_heap_taken(size);
    const size_t shift = kBufferAlignment - reinterpret_cast<uintptr_t>(block) % kBufferAlignment;
    block[shift - 1] = static_cast<unsigned char>(shift);
    return block + shift;
  }
  if (void* memory = take_block(size)) return memory;
  release_idle_blocks();
  return take_block(size);
}

}  // namespace

void* allocate_host_memory(size_t size) {
  void* memory = size <= physical_memory() ? try_allocate(size) : nullptr;
  if (!memory) fail(Code::kResourceExhausted, "out of host memory while allocating ", size, " bytes");
  return memory;
}

void free_host_memory(void* memory, size_t size) noexcept {
  if (size < kSmallestRecycled) {
    auto* aligned = static_cast<unsigned char*>(memory);
    operator delete(aligned - aligned[-1]);
    note_heap_freed(size);
  } else {
    give_block(memory, size);
  }
}

void trim_host_memory() noexcept { release_idle_blocks(); }

}  // namespace runnel
