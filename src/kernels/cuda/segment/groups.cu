#include "kernels/cuda/segment/groups.cuh"
#include "kernels/cuda/segment/sort.h"

namespace runnel::cuda {
namespace {

// Enough loads in flight to read at full bandwidth.
constexpr int kBoundariesPerThread = 8;

// Looks at the boundary before each entry, and after the last. A null site means that the keys are trusted.
template <class Key>
__global__ void mark_spans(const Key* keys, uint32_t size, Key count, Span* spans, ErrorSite site) {
  const uint32_t first = blockIdx.x * kBlockThreads * kBoundariesPerThread + threadIdx.x;
  Key before[kBoundariesPerThread];
  Key after[kBoundariesPerThread];
#pragma unroll
  for (int k = 0; k < kBoundariesPerThread; ++k) {
    const uint32_t i = first + k * kBlockThreads;
    before[k] = i > 0 && i <= size ? keys[i - 1] : -1;
    after[k] = i < size ? keys[i] : -1;
  }
#pragma unroll
  for (int k = 0; k < kBoundariesPerThread; ++k) {
    const uint32_t i = first + k * kBlockThreads;
    if (before[k] == after[k] && i > 0) continue;
    const bool is_in_range = after[k] >= 0 && after[k] < count;
    if (site.record && i < size && (!is_in_range || after[k] < before[k])) site.report(i, after[k]);
    if (before[k] >= 0 && before[k] < count) spans[before[k]].last = i;
    if (is_in_range) spans[after[k]].first = i;
  }
}

template <class Key>
const Span* spans_of(KernelContext& context, const void* keys, int64_t size, int64_t count, ErrorSite site) {
  auto* spans = context.scratch<Span>(count);
  card_of(context).fill_bytes(spans, 0, count * sizeof(Span));
  launch(context, mark_spans<Key>, grid_for(ceil_div(size + 1, kBoundariesPerThread)), static_cast<const Key*>(keys),
         static_cast<uint32_t>(size), static_cast<Key>(count), spans, site);
  return spans;
}

// Key 0 for the first entry of each group. The others are dropped.
struct GroupStart {
  Groups groups;

  __device__ int64_t operator()(int64_t i) const { return groups.starts_group(static_cast<uint32_t>(i)) ? 0 : -1; }
};

struct KeyRank {
  const uint32_t* keys;
  const uint32_t* distinct;
  uint32_t distinct_count;

  __device__ int64_t operator()(int64_t i) const { return lower_bound(distinct, 0, distinct_count, keys[i]); }
};

}  // namespace

Groups group_sorted(KernelContext& context, IndexArray ids, int64_t count) {
  require_small_keys(ids.size, count);
  const ErrorSite site = error_site(
      context, [count](int64_t position, int64_t value) { return describe_bad_sorted_id(position, value, count); });
  const bool is_wide = ids.dtype == DType::kInt64;
  const Span* spans = (is_wide ? spans_of<int64_t> : spans_of<int32_t>)(context, ids.data, ids.size, count, site);
  return {static_cast<const uint32_t*>(ids.data), is_wide ? 2 : 1, static_cast<uint32_t>(ids.size),
          static_cast<uint32_t>(count),           nullptr,         spans};
}

Groups sort_by_key(KernelContext& context, const Keys& keys, const uint32_t* rows) {
  const Pairs sorted = sort_pairs(context, {keys.data, rows}, keys.size, keys.count);
  return {sorted.keys, 1, static_cast<uint32_t>(keys.size), static_cast<uint32_t>(keys.count), sorted.values, nullptr};
}

void add_spans(KernelContext& context, Groups& groups) {
  groups.spans = spans_of<int32_t>(context, groups.keys, groups.size, groups.key_count, ErrorSite{});
}

const uint32_t* rank_keys(KernelContext& context, Groups& groups) {
  const Keys starts = make_keys(context, GroupStart{groups}, groups.size, 1, Numbers::kWithout);
  const uint32_t* distinct = sort_by_key(context, starts, groups.keys).rows;
  card_of(context).copy(&groups.key_count, count_keys(context, starts), sizeof(uint32_t), RN_COPY_TO_HOST);
  const KeyRank rank{groups.keys, distinct, groups.key_count};
  groups.keys = make_keys(context, rank, groups.size, groups.key_count, Numbers::kWithout).data;
  return distinct;
}

}  // namespace runnel::cuda
