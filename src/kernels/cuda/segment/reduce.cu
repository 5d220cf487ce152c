// One launch, in which a thread folds a few columns of one chunk.
//
// No list of chunks is ever built. A group of several chunks covers many evenly spaced positions, called probes. Each
// probe looks up the group around it, and takes the chunk whose number is its own among that group's probes.
//
// A chunk's total is stored at a place that follows from the group's first position. Of the threads whose totals make
// one chunk of the next level, the last to arrive goes on to fold it. Timing decides who folds, but never the order.
#include "kernels/cuda/segment/fold.cuh"
#include "kernels/cuda/segment/reduce.cuh"
#include "numerics/segment_ops.h"

namespace runnel::cuda {
namespace {

constexpr int kChunkBits = 7;
static_assert(kSegmentChunk == 1 << kChunkBits);
// At half a chunk apart, a group of several chunks has at least as many probes.
constexpr int kProbeBits = kChunkBits - 1;
// A block lasts as long as its longest chunk, so small blocks waste less.
constexpr int kReduceThreads = 128;
// With skewed ids, the probes' long chunks wait for bandwidth and the many short groups for latency. So where there are
// enough of the latter, one block in this many takes probes until none is left.
constexpr uint32_t kMixPeriod = 4;
// Beyond this many output rows for each entry, searching for a group's ends is quicker than a table of them.
constexpr int64_t kSparseRatio = 4;

__host__ __device__ constexpr uint32_t ceil_shift(uint32_t value, int bits) {
  return static_cast<uint32_t>((value + (uint64_t{1} << bits) - 1) >> bits);
}

// Where a group's totals start, on the level at which each stands for 2^bits entries. A group of m whole spaces of that
// size has at most m + 1 totals, so the 2m places before the next such group's are enough.
__host__ __device__ constexpr uint32_t first_total(uint32_t first_entry, int bits) { return (first_entry >> bits) * 2; }

struct Job {
  Groups groups;
  RunGuard guard;
  SegmentRule rule;
  const void* source;
  int64_t stride;
  void* output;
  int64_t width;
  Divisor<uint64_t> packs_per_row;
  // The items are the probes, and then one for each group (or for each entry, if there are no spans).
  uint32_t probe_count;
  int64_t item_count;
  uint32_t mixed_probe_blocks;
  void* totals;        // rows of every level, one level after another
  uint32_t* arrivals;  // a counter for each pack of every other row of the totals, since chunks start at even rows
};

__device__ uint32_t mixed_block(const Job& job) {
  const uint32_t round = blockIdx.x / kMixPeriod;
  if (round >= job.mixed_probe_blocks) return blockIdx.x;
  return blockIdx.x % kMixPeriod == 0 ? round : job.mixed_probe_blocks + blockIdx.x - round - 1;
}

struct Chunk {
  bool exists;
  uint32_t key;
  Span group;
  uint32_t index;  // among the group's chunks
};

__device__ Chunk chunk_of_item(const Job& job, uint32_t item) {
  const Groups& groups = job.groups;
  const bool has_failed = job.guard.failed();
  const bool is_probe = item < job.probe_count;
  uint32_t key = item - job.probe_count;
  Span group{};
  if (!is_probe && groups.spans) {
    group = groups.spans[key];
    if (has_failed) group = {};
  } else {
    const uint32_t entry = is_probe ? item << kProbeBits : item - job.probe_count;
    key = groups.key_at(entry);
    if (has_failed || key >= groups.key_count || !(is_probe || groups.starts_group(entry))) return {};
    group = groups.span_around(entry, key);
  }
  const uint32_t chunk_count = ceil_shift(group.last - group.first, kChunkBits);
  if (!is_probe) return {chunk_count <= 1, key, group, 0};
  const uint32_t index = item - ceil_shift(group.first, kProbeBits);
  return {chunk_count > 1 && index < chunk_count, key, group, index};
}

// Chunk `index` of the `count` rows from `first`.
__device__ Span chunk_span(uint32_t first, uint32_t count, uint32_t index) {
  return {first + index * kSegmentChunk, first + min((index + 1) * kSegmentChunk, count)};
}

// Whether all the others have arrived. If so, what they stored before arriving can be read.
__device__ bool arrives_last(uint32_t* arrivals, uint32_t expected) {
  __threadfence();
  if (atomicAdd(arrivals, 1) + 1 != expected) return false;
  __threadfence();
  return true;
}

template <Reduction kReduction, int kPack, class In, class Out>
__global__ void __launch_bounds__(kReduceThreads) reduce_chunks(const Job job) {
  uint64_t item = uint64_t{mixed_block(job)} * kReduceThreads + threadIdx.x;
  const uint64_t pack = job.packs_per_row.split(item);
  if (item >= job.item_count) return;
  const Chunk chunk = chunk_of_item(job, static_cast<uint32_t>(item));
  if (!chunk.exists) return;

  const uint32_t size = chunk.group.last - chunk.group.first;
  auto total = fold_chunk<kReduction, kPack>(static_cast<const In*>(job.source) + pack * kPack, job.stride,
                                             job.groups.rows, chunk_span(chunk.group.first, size, chunk.index));
  Wide<In>* totals = static_cast<Wide<In>*>(job.totals) + pack * kPack;
  uint32_t index = chunk.index;
  uint32_t level_start = 0;
#pragma unroll 1
  for (int bits = kChunkBits; ceil_shift(size, bits) > 1; bits += kChunkBits) {
    const uint32_t first = level_start + first_total(chunk.group.first, bits);
    store_pack(totals + (first + index) * job.width, total);
    index >>= kChunkBits;
    const Span span = chunk_span(first, ceil_shift(size, bits), index);
    if (!arrives_last(job.arrivals + span.first / 2 * job.packs_per_row.value() + pack, span.last - span.first)) return;
    total = fold_chunk<kReduction, kPack>(totals, job.width, nullptr, span);
    level_start += first_total(job.groups.size, bits);
  }
  finish_group<kReduction>(job.rule, total, size, static_cast<Out*>(job.output) + chunk.key * job.width + pack * kPack);
}

template <Reduction kReduction, int kPack, class T>
void launch_job(KernelContext& context, Job job, bool is_source_wide) {
  const Groups& groups = job.groups;
  const int64_t packs = job.width / kPack;
  job.packs_per_row = Divisor<uint64_t>(packs);
  int64_t total_rows = 0;
  for (int bits = kChunkBits; ceil_shift(groups.size, bits) > 1; bits += kChunkBits) {
    total_rows += first_total(groups.size, bits);
  }
  job.totals = context.scratch<Wide<T>>(total_rows * job.width);
  job.arrivals = context.scratch<uint32_t>(total_rows / 2 * packs);
  card_of(context).fill_bytes(job.arrivals, 0, total_rows / 2 * packs * sizeof(uint32_t));
  job.probe_count = ceil_shift(groups.size, kProbeBits);
  job.item_count = int64_t{job.probe_count} + (groups.spans ? groups.key_count : groups.size);
  const Grid grid = grid_for(job.item_count * packs, kReduceThreads);
  const int64_t probe_blocks = job.probe_count * packs / kReduceThreads;
  if (probe_blocks * kMixPeriod <= grid.blocks.x) job.mixed_probe_blocks = static_cast<uint32_t>(probe_blocks);

  auto* kernel = reduce_chunks<kReduction, kPack, T, T>;
  if constexpr (kReduction == Reduction::kSum) {
    if (is_source_wide) kernel = reduce_chunks<kReduction, kPack, Wide<T>, T>;
  }
  launch(context, kernel, grid, job);
}

}  // namespace

void reduce_groups(KernelContext& context, SegmentRule rule, Rows source, const Groups& groups,
                   const MutableTensorView& output) {
  if (output.size() == 0) return;
  const segment::Elements elements = segment::simplest_elements(output.dtype(), rule.reduction);
  const int64_t width = source.width * elements.parts;
  const Job job{groups, run_guard(context), rule, source.data, source.is_repeated ? 0 : width, output.raw(), width};
  const bool is_source_wide = source.dtype != output.dtype();
  segment::dispatch_reduction<SegmentReals>(rule.reduction, elements.dtype, [&]<Reduction kReduction, class T>() {
    // Sums, and everything on floats, also have a form that takes several columns with each load.
    if constexpr (kReduction == Reduction::kSum || std::is_same_v<T, float>) {
      constexpr int kPack = kPackSize<Wide<T>>;
      if (width % kPack == 0 && are_aligned(kPackBytes, job.source, job.output)) {
        return launch_job<kReduction, kPack, T>(context, job, is_source_wide);
      }
    }
    launch_job<kReduction, 1, T>(context, job, is_source_wide);
  });
}

Numbers numbers_for(const Rows& source) {
  const bool is_word = source.width == 1 && element_size(source.dtype) == sizeof(uint32_t);
  return is_word && !source.is_repeated ? Numbers::kWithout : Numbers::kWith;
}

void reduce_by_key(KernelContext& context, SegmentRule rule, Rows source, const Keys& keys,
                   const MutableTensorView& output) {
  if (output.size() == 0) return;
  const bool moves_rows = numbers_for(source) == Numbers::kWithout;
  Groups groups = sort_by_key(context, keys, moves_rows ? static_cast<const uint32_t*>(source.data) : keys.numbers);
  if (moves_rows) {
    source.data = groups.rows;
    groups.rows = nullptr;
  }
  if (rule.empty != Empty::kKeep || keys.count / kSparseRatio <= keys.size) add_spans(context, groups);
  reduce_groups(context, rule, source, groups, output);
}

}  // namespace runnel::cuda
