#include "kernels/cuda/segment/keys.cuh"

namespace runnel::cuda {
namespace {

struct CheckedId {
  IndexArray ids;
  int64_t count;
  bool allows_negative;
  ErrorSite site;

  __device__ int64_t operator()(int64_t i) const {
    const int64_t id = ids[i];
    if (id >= count || (id < 0 && !allows_negative)) site.report(i, id);
    return id < count ? id : -1;
  }
};

// Integer sums are the same in any order. A warp's equal keys are added at once, or a common key would be slow.
__global__ void add_counts(Keys keys, uint32_t* counts) {
  const int64_t i = first_item();
  const uint32_t key = i < keys.size ? keys.data[i] : static_cast<uint32_t>(keys.count);
  const unsigned peers = __match_any_sync(~0U, key);
  const bool is_first_peer = __ffs(peers) - 1 == threadIdx.x % kWarpSize;
  if (is_first_peer && key < keys.count) atomicAdd(counts + key, __popc(peers));
}

}  // namespace

void require_small_keys(int64_t size, int64_t key_count) {
  if (size > INT32_MAX || key_count > INT32_MAX) {
    fail(Code::kUnimplemented, "a GPU takes fewer than 2^31 ids and output rows, but there are ", size, " and ",
         key_count, "; place the op on the CPU");
  }
}

Keys checked_keys(KernelContext& context, const char* role, IndexArray ids, int64_t count, Negatives negatives,
                  Numbers numbers) {
  const ErrorSite site = error_site(
      context, [=](int64_t position, int64_t value) { return describe_bad_index(role, position, value, count); });
  return make_keys(context, CheckedId{ids, count, negatives == Negatives::kDropped, site}, ids.size, count, numbers);
}

const uint32_t* count_keys(KernelContext& context, const Keys& keys) {
  auto* counts = context.scratch<uint32_t>(keys.count);
  card_of(context).fill_bytes(counts, 0, keys.count * sizeof(uint32_t));
  launch(context, add_counts, grid_for(keys.size), keys, counts);
  return counts;
}

}  // namespace runnel::cuda
