#include "kernels/cuda/device/cluster.cuh"
#include "kernels/cuda/products/async_copy.cuh"
#include "kernels/cuda/products/half_packs.cuh"
#include "kernels/cuda/reduce/long_softmax.h"
#include "kernels/cuda/reduce/rows.cuh"
#include "kernels/cuda/reduce/softmax_power.cuh"

namespace runnel::cuda {
namespace {

constexpr int kMostThreads = 1024;
constexpr int kMostBlocks = 64;  // of the reduction, in a row
constexpr int kMostWarps = 32;   // for a row
// Small parts let a multiprocessor hold several, so that one's arithmetic hides another's loads and stores.
constexpr int kPartBlocks = 8;

// For every thread.
template <Combiner kCombiner>
__device__ __forceinline__ float total_of(const float* totals, int count) {
  float total = neutral_lane<kCombiner, float>();
  for (int i = threadIdx.x % kWarpSize; i < count; i += kWarpSize) total = combine<kCombiner>(total, totals[i]);
  return from_lane(fold_neighbours<kCombiner>(total, kWarpSize), 0);
}

// A row may start and end within a pack. Its elements lie in shared memory as they do in its packs.
template <class T>
struct PackedRow {
  static constexpr int kPack = kPackSize<T>;

  __device__ __forceinline__ PackedRow(const T* row, int length)
      : head((kPack - reinterpret_cast<uintptr_t>(row) / sizeof(T) % kPack) % kPack), packs((length - head) / kPack) {
    const int thread = threadIdx.x;
    loose = thread < head ? thread : thread + packs * kPack;
    has_loose = loose < length;
  }

  int head;  // the elements before the first whole pack
  int packs;
  int loose;  // this thread's column outside those
  bool has_loose;
};

// Replaces a block of the reduction with its exponentials, and returns this lane's total.
__device__ __forceinline__ float exponentiate_block(float* own, int count, float highest) {
  float total = neutral_lane<Combiner::kSum, float>();
  const auto use = [&](int i, float logit) { total += own[i * kWarpSize] = softmax_power(logit - highest); };
  int first = 0;
#pragma unroll 1
  for (; (first + kLoadBatch) * kWarpSize <= count; first += kLoadBatch) {
    visit_batch(
        kLoadBatch, [&](int k) { return own[(first + k) * kWarpSize]; },
        [&](int k, float logit) { use(first + k, logit); });
  }
#pragma unroll 1
  for (; first * kWarpSize + threadIdx.x % kWarpSize < count; ++first) use(first, own[first * kWarpSize]);
  return total;
}

// Each block of a cluster holds a part of the row, in whole blocks of the reduction.
// The maximum is taken in any order, since the sign of a highest zero changes no result, and a NaN reaches the sum.
template <class T>
__global__ void __launch_bounds__(kMostThreads, 1)
    normalise_long_rows(int parts, const T* logits, T* output, int row_length, unsigned resident_blocks) {
  constexpr int kPack = kPackSize<T>;
  constexpr int kAtOnce = 32 / kPack;
  extern __shared__ __align__(32) float memory[];
  float* const highs = memory;
  float* const totals = highs + kMostWarps;
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  const int warps = blockDim.x / kWarpSize;
  const Cluster cluster(parts);
  const int part = blockIdx.x % parts;
  const int row_blocks = (row_length + kReductionBlock - 1) / kReductionBlock;
  const int first_block = part * row_blocks / parts;
  const int blocks = (part + 1) * row_blocks / parts - first_block;
  const int length = min(blocks * kReductionBlock, row_length - first_block * kReductionBlock);
  const int64_t offset = int64_t{blockIdx.x / parts} * row_length + first_block * kReductionBlock;
  logits += offset;
  output += offset;
  const PackedRow<T> row(logits, length);
  float* const held = totals + kMostBlocks + kPack - row.head;
  await_earlier_kernels();

  float highest = neutral_lane<Combiner::kMaximum, float>();
  if (row.has_loose) held[row.loose] = highest = from_storage(logits[row.loose]);
#pragma unroll 1
  for (int first = threadIdx.x; first < row.packs; first += kAtOnce * blockDim.x) {
    const auto column = [&](int k) { return row.head + (first + k * static_cast<int>(blockDim.x)) * kPack; };
    const auto is_pack = [&](int k) { return first + k * static_cast<int>(blockDim.x) < row.packs; };
    Pack<T, kPack> stored[kAtOnce];
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) stored[k] = load_pack<kPack>(logits + column(is_pack(k) ? k : 0));
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) {
      const auto wide = widen_pack(stored[k]);
#pragma unroll
      for (int i = 0; i < kPack; ++i) highest = fmaxf(highest, wide[i]);
      if (is_pack(k)) store_pack(held + column(k), wide);
    }
  }
  highest = fold_neighbours<Combiner::kMaximum>(highest, kWarpSize);
  cluster.await_start();
  cluster.share(highs + part * warps + warp, highest);
  cluster.synchronise();
  highest = total_of<Combiner::kMaximum>(highs, parts * warps);

  // Memory would be idle during the arithmetic, so the part that will take this one's place is begun meanwhile.
  if (threadIdx.x == 0 && blockIdx.x + resident_blocks < gridDim.x)
    start_caching(logits + int64_t{resident_blocks / parts} * row_length, length / 2 * static_cast<int>(sizeof(T)));
#pragma unroll 1
  for (int block = warp; block < blocks; block += warps) {
    const int start = block * kReductionBlock;
    const float own = exponentiate_block(held + start + lane, block_length(length - start), highest);
    cluster.share(totals + first_block + block, fold_neighbours<Combiner::kSum>(own, kWarpSize));
  }
  cluster.synchronise();
  const float factor = 1 / total_of<Combiner::kSum>(totals, row_blocks);
#pragma unroll 4
  for (int pack = threadIdx.x; pack < row.packs; pack += blockDim.x) {
    auto shares = load_pack<kPack>(held + row.head + pack * kPack);
#pragma unroll
    for (int i = 0; i < kPack; ++i) shares[i] *= factor;
    // Results that outgrow the cache should not push out the rows that are on their way.
    auto* target = reinterpret_cast<uint4*>(output + row.head + pack * kPack);
    const auto results = bits_as<uint4>(narrow_pack<T>(shares));
    gridDim.x > resident_blocks ? __stcs(target, results) : __stwb(target, results);
  }
  if (row.has_loose) output[row.loose] = to_storage<T>(held[row.loose] * factor);
}

}  // namespace

bool softmax_if_long(const KernelContext& context, const TensorView& logits, const MutableTensorView& output) {
  const int64_t length = logits.dim(logits.rank() - 1);
  const int64_t blocks = ceil_div(length, kReductionBlock);
  const bool are_packed_alike = (logits.data<char>() - output.data<char>()) % kPackBytes == 0;
  if (logits.dtype() == DType::kDouble || !are_packed_alike || blocks < 2 || blocks > kMostBlocks) return false;
  static_assert(kMostBlocks <= kMostClusterBlocks * kPartBlocks && kMostBlocks <= 2 * kMostWarps);
  const Card& card = card_of(context);
  const int64_t parts = card.is_hopper() ? ceil_div(blocks, kPartBlocks) : 1;
  const int64_t part_blocks = ceil_div(blocks, parts);
  const int64_t part_length = minimum(part_blocks * kReductionBlock, length);
  const size_t bytes = (kMostWarps + kMostBlocks + part_length + kPackBytes) * sizeof(float);
  if (bytes > card.shared_bytes()) return false;
  const int64_t warps = parts > 1 ? ceil_div(part_blocks, 2) : minimum<int64_t>(2 * blocks, kMostWarps);
  const auto threads = static_cast<unsigned>(warps * kWarpSize);
  const size_t residents =
      card.multiprocessors() * minimum<size_t>(card.shared_bytes() / bytes, kMostThreads / threads);
  const Grid grid{static_cast<unsigned>(logits.size() / length * parts), threads, bytes, Start::kEarly};
  dispatch(Types<float, Half, Bfloat16>{}, logits.dtype(), [&]<class T>() {
    launch_clusters(context, normalise_long_rows<T>, grid, static_cast<int>(parts), logits.data<T>(), output.data<T>(),
                    static_cast<int>(length), static_cast<unsigned>(residents / parts * parts));
  });
  return true;
}

}  // namespace runnel::cuda
