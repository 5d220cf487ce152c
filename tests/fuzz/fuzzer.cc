// libFuzzer's entry points. `--target=NAME` chooses the target, and `--seeds=FOLDER` first writes its seeds there.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <new>

#include "fuzz/targets.h"

namespace {

// Any input may ask for much memory, which is no finding as long as a refusal is survived.
constexpr size_t kMaxBlockBytes = size_t{32} << 20;

const runnel::fuzz::Target* target = nullptr;

void write_seeds(const std::string& folder) {
  int number = 0;
  for (const std::string& seed : target->seeds()) {
    std::ofstream(folder + "/seed" + std::to_string(number++), std::ios::binary) << seed;
  }
}

}  // namespace

// A sanitizer's own operator new ends the process instead of throwing.
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return size <= kMaxBlockBytes ? std::malloc(size) : nullptr;
}
void* operator new(size_t size) {
  void* block = operator new(size, std::nothrow);
  if (!block) throw std::bad_alloc();
  return block;
}
void* operator new[](size_t size) { return operator new(size); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }
void operator delete[](void* block, size_t /*size*/) noexcept { std::free(block); }

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  std::string seed_folder;
  for (int i = 1; i < *argc; ++i) {
    const std::string argument = (*argv)[i];
    if (argument.starts_with("--seeds=")) seed_folder = argument.substr(argument.find('=') + 1);
    for (const runnel::fuzz::Target& candidate : runnel::fuzz::kTargets) {
      if (argument == std::string("--target=") + candidate.name) target = &candidate;
    }
  }
  if (!target) {
    std::fputs("Choose one of the targets in tests/fuzz/targets.def with --target=NAME.\n", stderr);
    std::exit(2);
  }
  if (!seed_folder.empty()) write_seeds(seed_folder);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, size_t size) {
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
