// A stable counting sort of positions by a small integer id.
#pragma once

#include "backend/kernel_context.h"

namespace runnel::cpu {

class PositionsById {
 public:
  // Position i has the id ids[i * stride]. Fails, calling the id a `role`, unless each is in [0, count).
  PositionsById(KernelContext& context, std::span<const int64_t> ids, int64_t count, std::string_view role,
                int64_t stride = 1);

  // The positions that have this id, in ascending order.
  std::span<const int64_t> operator[](int64_t id) const {
    return {positions_ + starts_[id], positions_ + starts_[id + 1]};
  }

 private:
  int64_t* starts_;
  int64_t* positions_;
};

}  // namespace runnel::cpu
