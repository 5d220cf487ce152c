// A little pinned memory that kernels write, so that the host needs no copy to read it.
#pragma once

#include "backend/device_abi.h"

namespace runnel::cuda {

// Each is borrowed from a pool, which is thread-safe. A card must be current.
class Mailbox {
 public:
  // Room for a fetch, and for an error record.
  static constexpr size_t kBytes = RN_SMALL_FETCH_BYTES + 64;

  Mailbox();
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  char* data() const { return data_; }

 private:
  char* data_ = nullptr;
};

}  // namespace runnel::cuda
