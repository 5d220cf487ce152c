// An object that is opened with RTLD_DEEPBIND would reach libc's malloc even where the process has another, and then
// free what the other allocated. Linked into that object, these answer for it and for the libraries that it brings.
// In an object that is opened as usual, the process's own come first and these are never called.
#include <dlfcn.h>
#include <malloc.h>

#include <cstdlib>

#define RUNNEL_FORWARD(name, ...)                                                                             \
  static const auto function = reinterpret_cast<decltype(&(name))>(dlsym(dlopen(nullptr, RTLD_LAZY), #name)); \
  return function(__VA_ARGS__)

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names
extern "C" {
void* malloc(size_t size) noexcept { RUNNEL_FORWARD(malloc, size); }
void* calloc(size_t count, size_t size) noexcept { RUNNEL_FORWARD(calloc, count, size); }
void* realloc(void* block, size_t size) noexcept { RUNNEL_FORWARD(realloc, block, size); }
void* memalign(size_t alignment, size_t size) noexcept { RUNNEL_FORWARD(memalign, alignment, size); }
void* aligned_alloc(size_t alignment, size_t size) noexcept { RUNNEL_FORWARD(aligned_alloc, alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  RUNNEL_FORWARD(posix_memalign, block, alignment, size);
}
void free(void* block) noexcept { RUNNEL_FORWARD(free, block); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
