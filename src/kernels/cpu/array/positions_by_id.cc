#include "kernels/cpu/array/positions_by_id.h"

#include <cstring>

namespace runnel::cpu {

PositionsById::PositionsById(KernelContext& context, std::span<const int64_t> ids, int64_t count, std::string_view role,
                             int64_t stride) {
  const int64_t size = ceil_div(std::ssize(ids), stride);
  starts_ = context.scratch<int64_t>(checked_add(count, 1));
  positions_ = context.scratch<int64_t>(size);
  std::memset(starts_, 0, (count + 1) * sizeof(int64_t));
  for (int64_t i = 0; i < size; ++i) {
    const int64_t id = ids[i * stride];
    require(id >= 0 && id < count, role, " ", id, " is not in [0, ", count, ")");
    ++starts_[id];
  }
  // Each entry becomes its group's end, and moves to its start as the group is filled from behind.
  for (int64_t id = 0; id < count; ++id) starts_[id + 1] += starts_[id];
  for (int64_t i = size - 1; i >= 0; --i) positions_[--starts_[ids[i * stride]]] = i;
}

}  // namespace runnel::cpu
