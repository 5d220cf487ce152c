// Non-maximum suppression that drops boxes outright. Each pick depends on the one before, so one block makes them all:
// a pass over the boxes drops those that overlap the last pick, and finds the best of the rest.
#include "kernels/common/suppression.h"

#include "backend/kernel_table.h"
#include "geometry/image.h"
#include "kernels/common/movement.h"
#include "kernels/cuda/image/pixels.cuh"

namespace runnel::cuda {
namespace {

constexpr int kThreads = kWarpSize * kWarpSize;

// A score of minus infinity passes no threshold, so it marks a box that is out.
struct Contender {
  float score;
  int32_t box;
};

// Leaves it in every lane. The lower index wins a tie.
__device__ Contender best_in_warp(Contender best) {
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    const Contender other{__shfl_xor_sync(~0U, best.score, distance), __shfl_xor_sync(~0U, best.box, distance)};
    if (other.score > best.score || (other.score == best.score && other.box < best.box)) best = other;
  }
  return best;
}

__device__ Contender best_in_block(Contender own) {
  __shared__ Contender of_warps[kWarpSize];
  const Contender of_warp = best_in_warp(own);
  if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = of_warp;
  __syncthreads();
  const Contender best = best_in_warp(of_warps[threadIdx.x % kWarpSize]);
  __syncthreads();  // the next call writes them again
  return best;
}

// Each thread keeps its own boxes' entries of `standing`.
__global__ void __launch_bounds__(kThreads)
    pick_boxes(const float* corners, const float* scores, int64_t count, SuppressionRule rule, float* standing,
               int32_t* picks, int32_t* pick_count) {
  const float out = -infinity<float>();
  for (int64_t box = threadIdx.x; box < count; box += kThreads)
    standing[box] = scores[box] > rule.score_threshold ? scores[box] : out;
  int32_t picked = 0;
  for (int64_t last = -1; picked < rule.limit; ++picked) {
    Contender best{out, 0};
    for (int64_t box = threadIdx.x; box < count; box += kThreads) {
      if (standing[box] == out) continue;
      if (box == last || (last >= 0 && Box(corners + 4 * box).intersection_over_union(Box(corners + 4 * last)) >
                                           rule.overlap_threshold)) {
        standing[box] = out;
      } else if (standing[box] > best.score) {
        best = {standing[box], static_cast<int32_t>(box)};
      }
    }
    best = best_in_block(best);
    if (best.score == out) break;
    last = best.box;
    if (threadIdx.x == 0) picks[picked] = best.box;
  }
  if (threadIdx.x == 0) *pick_count = picked;
}

class NonMaxSuppression : SuppressionKernel {
 public:
  using SuppressionKernel::SuppressionKernel;

  void operator()(KernelContext& context) const {
    const int64_t count = box_count(context.input(0).shape(), context.input(1).shape());
    const SuppressionRule rule = rule_of(context);
    require_few_enough_boxes(count);
    int32_t* picks =
        pads() ? allocate_filled(context, 0, {rule.limit}, kZeros).data<int32_t>() : context.scratch<int32_t>(count);
    int32_t* pick_count =
        context.output_count() > 1 ? context.allocate_output(1, {}).data<int32_t>() : context.scratch<int32_t>(1);
    launch(context, pick_boxes, {1, kThreads}, as_floats(context, context.input(0)),
           as_floats(context, context.input(1)), count, rule, context.scratch<float>(count), picks, pick_count);
    if (pads()) return;
    int32_t length = 0;
    card_of(context).copy(&length, pick_count, sizeof length, RN_COPY_TO_HOST);
    const View all = View::whole({length});
    device::copy_view(context, DType::kInt32, picks, all, context.allocate_output(0, {length}).raw(), all);
  }
};

}  // namespace

void register_suppression_kernels(KernelTable& table) {
  table.add_untyped<NonMaxSuppression>("NonMaxSuppression").host_inputs({2});
  for (const char* op : {"NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4"}) {
    table.add_untyped<NonMaxSuppression>(op).types(DType::kHalf | DType::kFloat).host_inputs({2, 3, 4});
  }
}

}  // namespace runnel::cuda
