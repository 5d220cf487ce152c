#include "kernels/cuda/compiled/half_table.h"
#include "kernels/cuda/products/async_copy.cuh"

namespace runnel::cuda {
namespace {

constexpr int kThreads = 1024;
constexpr int kPack = kPackSize<uint16_t>;

__global__ void number_entries(uint16_t* table) {
  follow_earlier_kernels();
  table[first_item()] = static_cast<uint16_t>(first_item());
}

// Scattered reads are several times faster from shared memory than from the cache.
__global__ void __launch_bounds__(kThreads, 1)
    look_up_packs(const uint16_t* table, const uint16_t* input, uint16_t* output, unsigned count) {
  constexpr int kAhead = 4;
  extern __shared__ __align__(16) uint16_t entries[];
  await_earlier_kernels();
  for (int first = threadIdx.x * kPack; first < kHalfTableEntries; first += kThreads * kPack)
    start_copy<kPack>(entries + first, table + first, true);
  close_copy_group();

  const unsigned whole = count / kPack * kPack;
  const unsigned step = gridDim.x * kThreads * kPack;
  const auto own = static_cast<unsigned>(first_item());
  const auto load = [&](unsigned first) {
    return first < whole ? *reinterpret_cast<const uint4*>(input + first) : uint4{};
  };
  const auto results = [&](uint32_t pair) { return entries[pair & 0xffffU] | uint32_t{entries[pair >> 16]} << 16; };
  uint4 ahead[kAhead];
#pragma unroll
  for (int k = 0; k < kAhead; ++k) ahead[k] = load(own * kPack + k * step);
  wait_for_copy_groups<0>();
  __syncthreads();

#pragma unroll 1
  for (unsigned first = own * kPack; first < whole;) {
#pragma unroll
    for (int k = 0; k < kAhead; ++k, first += step) {
      const uint4 pairs = ahead[k];
      ahead[k] = load(first + kAhead * step);
      if (first < whole) {
        *reinterpret_cast<uint4*>(output + first) = {results(pairs.x), results(pairs.y), results(pairs.z),
                                                     results(pairs.w)};
      }
    }
  }
  if (whole + own < count) output[whole + own] = entries[input[whole + own]];
}

}  // namespace

uint16_t* identity_table(KernelContext& context) {
  auto* table = context.scratch<uint16_t>(kHalfTableEntries);
  launch(context, number_entries, grid_for(kHalfTableEntries).early(), table);
  return table;
}

void look_up(const KernelContext& context, const uint16_t* table, const uint16_t* input, uint16_t* output,
             int64_t count) {
  const Grid grid{static_cast<unsigned>(card_of(context).multiprocessors()), kThreads, kHalfTableBytes, Start::kEarly};
  launch(context, look_up_packs, grid, table, input, output, static_cast<unsigned>(count));
}

}  // namespace runnel::cuda
