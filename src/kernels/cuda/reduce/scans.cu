// Running sums, products and log-sum-exps. A line is one chain, so only its loads and stores can be shared out.
#include "numerics/scans.h"

#include "backend/kernel_table.h"
#include "geometry/reduction.h"
#include "kernels/cuda/device/storage.cuh"
#include "kernels/cuda/reduce/lanes.cuh"

namespace runnel::cuda {
namespace {

// An inclusive scan of `length` elements.
template <class T>
struct Line {
  const T* input;
  T* output;
  int64_t length;
  int64_t stride;
};

template <class T>
struct Lines {
  const T* input;
  T* output;
  int64_t count;
  int64_t length;
  Divisor<uint64_t> columns;
  bool exclusive;
  bool reverse;

  // Of an exclusive scan, it writes the first result and returns the rest.
  template <class Rule>
  __device__ __forceinline__ Line<T> begin(uint64_t index, bool is_first_thread) const {
    const auto inner = static_cast<int64_t>(columns.value());
    const uint64_t column = columns.split(index);
    const int64_t first = (index * length + (reverse ? length - 1 : 0)) * inner + column;
    const int64_t stride = reverse ? -inner : inner;
    if (!exclusive) return {input + first, output + first, length, stride};
    if (is_first_thread) output[first] = to_storage<T>(Rule::template start<Wide<T>>());
    return {input + first, output + first + stride, length - 1, stride};
  }
};

template <class Rule, class T>
__global__ void scan_by_threads(const Lines<T> lines) {
  if (first_item() >= lines.count) return;
  const Line<T> line = lines.template begin<Rule>(first_item(), true);
  Wide<T> so_far{};
#pragma unroll 1
  for (int64_t first = 0; first < line.length; first += kLoadBatch) {
    visit_batch(
        block_length(line.length - first), [&](int k) { return line.input[(first + k) * line.stride]; },
        [&](int k, T element) {
          so_far = first + k == 0 ? from_storage(element) : Rule::step(so_far, from_storage(element));
          line.output[(first + k) * line.stride] = to_storage<T>(so_far);
        });
  }
}

// Every thread of a warp follows the whole chain, and keeps the result that it is to store.
template <class Rule, class T>
__global__ void scan_by_warps(const Lines<T> lines) {
  const int lane = threadIdx.x % kWarpSize;
  if (first_item() / kWarpSize >= lines.count) return;
  const Line<T> line = lines.template begin<Rule>(first_item() / kWarpSize, lane == 0);
  const auto fetch = [&](int64_t i) { return i < line.length ? line.input[i * line.stride] : T{}; };
  T next = fetch(lane);
  Wide<T> so_far{};
#pragma unroll 1
  for (int64_t first = 0; first < line.length; first += kWarpSize) {
    const Wide<T> own = from_storage(next);
    next = fetch(first + kWarpSize + lane);
    Wide<T> result{};
#pragma unroll 8
    for (int k = 0; k < kWarpSize; ++k) {
      const Wide<T> value = from_lane(own, k);
      so_far = first + k == 0 ? value : Rule::step(so_far, value);
      if (k == lane) result = so_far;
    }
    if (first + lane < line.length) line.output[(first + lane) * line.stride] = to_storage<T>(result);
  }
}

template <class Rule, class T>
struct Scan {
  explicit Scan(const Attrs& attrs) : exclusive(attrs.get_bool("exclusive")), reverse(attrs.get_bool("reverse")) {}

  void operator()(KernelContext& context) const {
    const Dims shape = context.input(0).shape();
    const int axis = canonical_axis(context.input(1).to_int("the axis"), shape.size());
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;
    const AxisSplit split = split_around(shape, axis, axis + 1);
    const Lines<T> lines{context.input(0).data<T>(),
                         output.data<T>(),
                         split.outer * split.inner,
                         split.length,
                         Divisor<uint64_t>(split.inner),
                         exclusive,
                         reverse};
    // Neighbouring threads should read neighbouring elements. A log-sum-exp waits for its arithmetic instead.
    if constexpr (!std::is_same_v<Rule, numerics::LogSumExpScan>) {
      if (split.inner < kLoadBatch && split.length >= kWarpSize) {
        return launch(context, scan_by_warps<Rule, T>, grid_for(lines.count * kWarpSize, kThreads), lines);
      }
    }
    launch(context, scan_by_threads<Rule, T>, grid_for(lines.count, kThreads), lines);
  }

  // Lines are long and often few, so small blocks spread them best.
  static constexpr int kThreads = 64;

  bool exclusive;
  bool reverse;
};

template <class T>
using Cumsum = Scan<numerics::ArithmeticScan<Combiner::kSum>, T>;
template <class T>
using Cumprod = Scan<numerics::ArithmeticScan<Combiner::kProduct>, T>;
template <class T>
using CumulativeLogsumexp = Scan<numerics::LogSumExpScan, T>;

}  // namespace

void register_scan_kernels(KernelTable& table) {
  table.add<Cumsum, Join<InexactTypes, IndexTypes>>("Cumsum").host_inputs({1});
  table.add<Cumprod, Join<InexactTypes, IndexTypes>>("Cumprod").host_inputs({1});
  table.add<CumulativeLogsumexp, FloatTypes>("CumulativeLogsumexp").host_inputs({1});
}

}  // namespace runnel::cuda
