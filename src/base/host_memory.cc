#include "base/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <mutex>
#include <new>

#include "base/buffer.h"
#include "base/error.h"

namespace runnel {
namespace {

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
constexpr size_t kSmallestRecycled = SIZE_MAX;  // recycling would hide overruns and stale pointers
#else
constexpr size_t kSmallestRecycled = size_t{32} << 10;
#endif
constexpr size_t kHugePage = size_t{2} << 20;
constexpr int kClassesPerDoubling = 8;
// Idle blocks may add up to this, or to the most that was ever in use at once if that is more.
constexpr size_t kIdleAllowance = size_t{32} << 20;

struct SizeClass {
  size_t index;
  size_t block_size;
};

SizeClass size_class(size_t size) {
  const size_t power = std::bit_floor(size - 1);
  const size_t step = power / kClassesPerDoubling;
  const size_t steps = (size - 1 - power) / step;
  return {static_cast<size_t>(std::countr_zero(power)) * kClassesPerDoubling + steps, power + (steps + 1) * step};
}

struct IdleBlock {
  IdleBlock* next;
  size_t size;
};

class Recycler {
 public:
  void* take(SizeClass wanted) {
    const std::lock_guard lock(mutex_);
    IdleBlock* block = idle_[wanted.index];
    if (block) {
      idle_[wanted.index] = block->next;
      idle_bytes_ -= wanted.block_size;
    }
    void* memory = block ? block : map(wanted.block_size);
    if (!memory) return nullptr;
    used_bytes_ += wanted.block_size;
    if (used_bytes_ > peak_bytes_) peak_bytes_ = used_bytes_;
    return memory;
  }

  void give(void* memory, SizeClass given) {
    const std::lock_guard lock(mutex_);
    used_bytes_ -= given.block_size;
    if (idle_bytes_ + given.block_size > kIdleAllowance + peak_bytes_) unmap_idle();
    idle_[given.index] = new (memory) IdleBlock{idle_[given.index], given.block_size};
    idle_bytes_ += given.block_size;
  }

  void trim() {
    const std::lock_guard lock(mutex_);
    unmap_idle();
    peak_bytes_ = used_bytes_;
  }

 private:
  static void* map(size_t size) {
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    if (size >= kHugePage) madvise(memory, size, MADV_HUGEPAGE);
    return memory;
  }

  void unmap_idle() {
    for (IdleBlock*& list : idle_) {
      while (IdleBlock* block = list) {
        list = block->next;
        munmap(block, block->size);
      }
    }
    idle_bytes_ = 0;
  }

  std::mutex mutex_;
  IdleBlock* idle_[64 * kClassesPerDoubling] = {};
  size_t idle_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

constinit Recycler recycler;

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
    const size_t shift = kBufferAlignment - reinterpret_cast<uintptr_t>(block) % kBufferAlignment;
    block[shift - 1] = static_cast<unsigned char>(shift);
    return block + shift;
  }
  if (void* memory = recycler.take(size_class(size))) return memory;
  recycler.trim();
  return recycler.take(size_class(size));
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
  } else {
    recycler.give(memory, size_class(size));
  }
}

void trim_host_memory() noexcept { recycler.trim(); }

}  // namespace runnel
