#include <algorithm>

#include "kernels/cuda/products/chain_feed.cuh"
#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/few_rows.h"

namespace runnel::cuda {
namespace {

// A thread of the first warps adds up one result, and those of the last warps copy.
constexpr int kPack = kPackSize<float>;
constexpr int kAdders = 64;
constexpr int kCopiers = 128;
constexpr int kThreads = kAdders + kCopiers;
constexpr int kLeastColumns = 8;
constexpr int kDepth = 256;
constexpr int kStages = 4;
constexpr int kRowPitch = kDepth + kPack;

struct FewRows {
  __host__ __device__ int stage_floats(int block_columns) const {
    return kDepth * block_columns + block_rows * kRowPitch;
  }

  const float* a;
  const float* b;
  float* c;
  int rows;
  int columns;
  int terms;
  int a_stride;
  int b_stride;
  int block_rows;
  int cached_floats;  // of `b`, by each block while the kernel before is still running
  Divisor<uint32_t> channels;
  Epilogue epilogue;
};

__device__ __forceinline__ void prefetch_operands(const Epilogue& epilogue, int element, int channel) {
#pragma unroll 1
  for (int i = 0; i < epilogue.count; ++i) {
    const Stage& stage = epilogue.stages[i];
    const int at = stage.spread == Spread::kPerElement ? element : stage.spread == Spread::kPerChannel ? channel : 0;
    if (stage.operand_count > 0)
      asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<const float*>(stage.operands[0]) + at));
  }
}

template <int kColumns>
__device__ __forceinline__ void start_stage(const FewRows& work, float* stage, int first_term, int first_row,
                                            int first_column) {
  const int terms = min(work.terms - first_term, kDepth);
  const unsigned copier = threadIdx.x - kAdders;
  const int column = copier % (kColumns / kPack) * kPack;
#pragma unroll
  for (int i = 0; i < kDepth * kColumns / kPack; i += kCopiers) {
    const int term = (i + copier) / (kColumns / kPack);
    start_copy_if<kPack>(term < terms && first_column + column < work.columns, stage + term * kColumns + column,
                         work.b + (first_term + term) * work.b_stride + first_column + column);
  }
  constexpr int kRowPacks = kDepth / kPack;
  const int term = copier % kRowPacks * kPack;
#pragma unroll
  for (int i = 0; i < kAdders / kColumns; i += kCopiers / kRowPacks) {
    const int row = i + copier / kRowPacks;
    start_copy_if<kPack>(term < terms && row < work.block_rows && first_row + row < work.rows,
                         stage + kDepth * kColumns + row * kRowPitch + term,
                         work.a + (first_row + row) * work.a_stride + first_term + term);
  }
}

struct Terms {
  Pack<float, kPack> a;
  Pack<float, kPack> b;
};

template <int kColumns>
__global__ void __launch_bounds__(kThreads, 4) multiply_few_rows(const __grid_constant__ FewRows work) {
  extern __shared__ __align__(16) float stages[];
  if (threadIdx.x == 0) {
    const int start = (blockIdx.y * gridDim.x + blockIdx.x) * work.cached_floats;
    start_caching(work.b + start, min(work.cached_floats, work.terms * work.columns - start) * 4);
  }
  const int first_row = blockIdx.y * work.block_rows;
  const int first_column = blockIdx.x * kColumns;
  const int row = threadIdx.x / kColumns;
  const int column = threadIdx.x % kColumns;
  const bool has_result = row < work.block_rows && first_row + row < work.rows && first_column + column < work.columns;
  const bool is_in_adding_warp = threadIdx.x / kWarpSize * (kWarpSize / kColumns) < work.block_rows;
  const int elements[] = {(first_row + row) * work.columns + first_column + column};
  uint32_t pixel = elements[0];
  const int channel = work.channels.split(pixel);
  const auto stage_of = [&](int term) { return stages + term / kDepth % kStages * work.stage_floats(kColumns); };
  const auto start_copies = [&](int term) {
    if (term < work.terms && threadIdx.x >= kAdders)
      start_stage<kColumns>(work, stage_of(term), term, first_row, first_column);
    close_copy_group();
  };
  follow_earlier_kernels();
#pragma unroll
  for (int stage = 0; stage + 1 < kStages; ++stage) start_copies(stage * kDepth);
  if (has_result) prefetch_operands(work.epilogue, elements[0], channel);
  float sum = 0;
#pragma unroll 1
  for (int first = 0; first < work.terms; first += kDepth) {
    wait_for_copy_groups<kStages - 2>();
    __syncthreads();
    start_copies(first + (kStages - 1) * kDepth);
    if (!is_in_adding_warp) continue;
    const float* b = stage_of(first);
    const float* a = b + kDepth * kColumns + min(row, work.block_rows - 1) * kRowPitch;
    feed_chain<4, kDepth / kPack / 2>(
        min(work.terms - first, kDepth) / kPack,
        [&](int pack) {
          return Terms{load_pack<kPack>(a + pack * kPack), load_column<kColumns>(b + pack * kPack * kColumns)};
        },
        [&](const Terms& terms) {
#pragma unroll
          for (int i = 0; i < kPack; ++i) sum = mul_add(terms.a[i], terms.b[i], sum);
        });
  }
  if (!has_result) return;
  Patch<float, 1, 1> result{{{sum}}};
  apply_stages<false>(work.epilogue, elements, channel, result);
  work.c[elements[0]] = canonical(result.rows[0][0]);
}

}  // namespace

bool multiply_if_few_rows(const KernelContext& context, const Product& product, const Matrices& matrices,
                          const Addresses& at, const Epilogue& epilogue) {
  constexpr int64_t kMaxColumnsEach = 32;
  constexpr int64_t kMaxPrefetchedBytes = int64_t{16} << 20;
  const Loop row = matrices.rows.innermost();
  const Loop column = matrices.columns.innermost();
  const Loop term = matrices.inner.innermost();
  const bool is_matrices = at.dtype == DType::kFloat && at.b && !matrices.swaps_factors && matrices.batch.rank() == 0 &&
                           matrices.rows.rank() <= 1 && matrices.columns.rank() == 1 && matrices.inner.rank() == 1 &&
                           !product.reads_padding() && product.has_small_indices();
  const bool is_in_packs = term.a == 1 && column.b == 1 && (row.a | term.b | term.size | column.size) % kPack == 0 &&
                           are_aligned(kPackBytes, at.a, at.b);
  const bool is_dense = column.c == 1 && (row.size == 1 || row.c == column.size);
  if (!is_matrices || !is_in_packs || !is_dense || term.size > kChainLength || !epilogue.is_all_float()) return false;
  const Card& card = card_of(context);
  // Blocks that share a multiprocessor slow each other's chains.
  int columns = kLeastColumns;
  while (columns < kWarpSize && 2 * columns * row.size <= kAdders && column.size > columns * card.multiprocessors())
    columns *= 2;
  const int64_t across = ceil_div(column.size, columns);
  const int64_t down = ceil_div(row.size, kAdders / columns);
  const int64_t blocks_each = ceil_div(across * down, card.multiprocessors());
  if (down > 2 || blocks_each * columns > kMaxColumnsEach) return false;

  const int64_t bytes = term.size * column.size * 4;
  const bool prefetches = term.b == column.size && bytes <= kMaxPrefetchedBytes;
  const FewRows work{static_cast<const float*>(at.a),
                     static_cast<const float*>(at.b),
                     static_cast<float*>(at.c),
                     static_cast<int>(row.size),
                     static_cast<int>(column.size),
                     static_cast<int>(term.size),
                     static_cast<int>(row.a),
                     static_cast<int>(term.b),
                     static_cast<int>(ceil_div(row.size, down)),
                     prefetches ? static_cast<int>(ceil_div(bytes / kPackBytes, across * down) * kPack) : 0,
                     Divisor<uint32_t>(epilogue.channels),
                     epilogue};
  size_t shared_bytes =
      std::min<size_t>(ceil_div(term.size, kDepth), kStages) * work.stage_floats(columns) * sizeof(float);
  if (shared_bytes > card.shared_bytes()) return false;
  // Blocks that start early go wherever there is room. Asking for more than they need keeps long chains apart.
  if (term.size > kStages * kDepth)
    shared_bytes = std::max(shared_bytes, card.shared_bytes() / (blocks_each + 1) + 1024);
  launch(context,
         columns == 8    ? multiply_few_rows<8>
         : columns == 16 ? multiply_few_rows<16>
                         : multiply_few_rows<32>,
         {{static_cast<unsigned>(across), static_cast<unsigned>(down)}, kThreads, shared_bytes, Start::kEarly}, work);
  return true;
}

}  // namespace runnel::cuda
