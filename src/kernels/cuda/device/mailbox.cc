#include "kernels/cuda/device/mailbox.h"

#include "kernels/cuda/device/card.h"

namespace runnel::cuda {
namespace {

struct Pool {
  std::mutex mutex;
  std::vector<char*> idle;
  size_t count = 0;
};

Pool& pool() {
  static auto* const instance = new Pool;
  return *instance;
}

}  // namespace

Mailbox::Mailbox() {
  const std::lock_guard lock(pool().mutex);
  if (!pool().idle.empty()) {
    data_ = pool().idle.back();
    pool().idle.pop_back();
    return;
  }
  pool().idle.reserve(++pool().count);  // so that giving it back cannot fail
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, kBytes, cudaHostAllocPortable | cudaHostAllocMapped), "pinning host memory");
  data_ = static_cast<char*>(memory);
}

Mailbox::~Mailbox() {
  const std::lock_guard lock(pool().mutex);
  pool().idle.push_back(data_);
}

}  // namespace runnel::cuda
