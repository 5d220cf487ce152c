#include "kernels/cuda/pool/passes.h"
#include "kernels/cuda/pool/sweep.cuh"

namespace runnel::cuda {
namespace {

constexpr int kSmallWindow = 3;

__host__ __device__ bool are_small(const PoolWindows<int>& windows) {
  return windows.z.window == 1 && windows.y.window <= kSmallWindow && windows.x.window <= kSmallWindow;
}

// A small window is unrolled, so that all its loads are in flight at once. It is filled up by visiting its last row
// and column again, which is harmless: a value cannot beat itself.
template <class Visit>
__device__ __forceinline__ void for_each_candidate(const PoolWindows<int>& windows, const PixelBox<int>& box,
                                                   Visit visit) {
  if (!are_small(windows)) return for_each_pixel(box, visit);
#pragma unroll
  for (int tap = 1; tap < kSmallWindow * kSmallWindow; ++tap) {
    visit(Pixel<int>{box.z.first, min(box.y.first + tap / kSmallWindow, box.y.end - 1),
                     min(box.x.first + tap % kSmallWindow, box.x.end - 1)});
  }
}

// Finds each window's winner, and stores the label that `labeller` gives it.
template <class T, int kLanes, class Labeller>
__global__ void __launch_bounds__(kBlockThreads)
    label_winners(Sweep sweep, const T* __restrict__ input, Labeller labeller, typename Labeller::Stored* output) {
  for (int64_t item = first_item(); item < sweep.items; item += item_step()) {
    const Spot spot = sweep.spot(item);
    const auto plane = sweep.in_input(input, spot);
    const PixelBox<int> box = sweep.windows.inputs_of(spot.pixel);
    Wide<T> best[kLanes];
    typename Labeller::Label best_labels[kLanes];
    const auto consider = [&](Pixel<int> pixel, bool is_first) {
      const Pack<T, kLanes> values = load_pack<kLanes>(plane.at(pixel));
      const auto label_of = labeller.template at<kLanes>(sweep, spot, pixel);
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        const Wide<T> value = from_storage(values[lane]);
        const bool wins = is_first || (!(value <= best[lane]) & !is_nan(best[lane]));
        best[lane] = wins ? value : best[lane];
        best_labels[lane] = wins ? label_of(lane, value) : best_labels[lane];
      }
    };
    // Starting from an element, not from a constant, is right for every dtype and for windows of -inf.
    consider(box.corner(), true);
    for_each_candidate(sweep.windows, box, [&](Pixel<int> pixel) { consider(pixel, false); });

    Pack<typename Labeller::Stored, kLanes> stored;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) stored[lane] = Labeller::stored(best_labels[lane]);
    store_pack(output + item * kLanes, stored);
  }
}

// Labellers. `at` gives a function of a pixel's lane and value.
template <class T>
struct ValueLabels {
  using Label = Wide<T>;
  using Stored = T;

  static __device__ __forceinline__ T stored(Label label) { return to_storage<T>(label); }
};

template <class T>
struct OwnValue : ValueLabels<T> {
  template <int kLanes>
  __device__ __forceinline__ auto at(const Sweep& /*sweep*/, const Spot& /*spot*/, Pixel<int> /*pixel*/) const {
    return [](int /*lane*/, Wide<T> value) { return value; };
  }
};

template <class T>
struct PickedValue : ValueLabels<T> {
  const T* picked;

  template <int kLanes>
  __device__ __forceinline__ auto at(const Sweep& sweep, const Spot& spot, Pixel<int> pixel) const {
    const Pack<T, kLanes> values = load_pack<kLanes>(sweep.in_input(picked, spot).at(pixel));
    return [values](int lane, Wide<T> /*value*/) { return from_storage(values[lane]); };
  }
};

// A winner in 32 bits is its index in the image. In 8 bits it is the low bits of its row and column, which tell apart
// the pixels of a small window, and cost a quarter of the memory traffic.
template <class Winner>
struct Position {
  using Label = int;
  using Stored = Winner;

  static __device__ __forceinline__ int of(const Sweep& sweep, Pixel<int> pixel) {
    return sizeof(Winner) == 1 ? (pixel.y & 3) * 4 + (pixel.x & 3) : sweep.windows.input().index_of(pixel);
  }
  template <int kLanes>
  __device__ __forceinline__ auto at(const Sweep& sweep, const Spot& /*spot*/, Pixel<int> pixel) const {
    return [position = of(sweep, pixel)](int /*lane*/, auto /*value*/) { return position; };
  }
  static __device__ __forceinline__ Winner stored(int label) { return static_cast<Winner>(label); }
};

template <class T, int kLanes, class Winner>
__device__ __forceinline__ void add_won(Wide<T> (&sums)[kLanes], int position, const Pack<Winner, kLanes>& winners,
                                        const Pack<T, kLanes>& grads) {
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    if (winners[lane] == position) sums[lane] += from_storage(grads[lane]);
  }
}

template <class T, int kLanes>
__global__ void __launch_bounds__(kBlockThreads)
    sum_by_pixel(Sweep sweep, const int32_t* __restrict__ winners, const T* __restrict__ grad, T* output) {
  for (int64_t item = first_item(); item < sweep.items; item += item_step()) {
    const Spot spot = sweep.spot(item);
    const int position = Position<int32_t>::of(sweep, spot.pixel);
    Wide<T> sums[kLanes] = {};
    for_each_pixel(sweep.windows.outputs_of(spot.pixel), [&](Pixel<int> window) {
      add_won(sums, position, load_pack<kLanes>(sweep.in_output(winners, spot).at(window)),
              load_pack<kLanes>(sweep.in_output(grad, spot).at(window)));
    });
    store_computed(output + item * kLanes, sums);
  }
}

// For small windows at stride 2. The padded input falls into cells of 2 x 2 pixels, and the only windows to reach a
// cell are the one that starts there and its neighbours above and to the left. A thread loads those once for the cell.
template <class T, int kLanes>
__global__ void __launch_bounds__(kBlockThreads)
    sum_by_cell(Sweep sweep, const uint8_t* __restrict__ winners, const T* __restrict__ grad, T* output) {
  const PoolAxis<int>& rows = sweep.windows.y;
  const PoolAxis<int>& columns = sweep.windows.x;
  for (int64_t item = first_item(); item < sweep.items; item += item_step()) {
    const Spot cell = sweep.spot(item);
    Pack<uint8_t, kLanes> window_winners[4] = {};
    Pack<T, kLanes> window_grads[4] = {};  // zeros for a window that does not exist
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Pixel<int> window{cell.pixel.z, cell.pixel.y - 1 + i / 2, cell.pixel.x - 1 + i % 2};
      if (window.y < 0 || window.y >= rows.output || window.x < 0 || window.x >= columns.output) continue;
      window_winners[i] = load_pack<kLanes>(sweep.in_output(winners, cell).at(window));
      window_grads[i] = load_pack<kLanes>(sweep.in_output(grad, cell).at(window));
    }
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const Pixel<int> pixel{cell.pixel.z, 2 * cell.pixel.y + corner / 2 - rows.pad,
                             2 * cell.pixel.x + corner % 2 - columns.pad};
      Wide<T> sums[kLanes] = {};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const bool reaches = i / 2 >= corner / 2 && i % 2 >= corner % 2;
        if (reaches) add_won(sums, Position<uint8_t>::of(sweep, pixel), window_winners[i], window_grads[i]);
      }
      if (pixel.y >= 0 && pixel.y < rows.input && pixel.x >= 0 && pixel.x < columns.input) {
        store_computed(sweep.in_input(output, cell).at(pixel), sums);
      }
    }
  }
}

template <class T, int kLanes, class Labeller>
void launch_labelling(KernelContext& context, const Pooling& pooling, TensorView input, Labeller labeller,
                      typename Labeller::Stored* output) {
  const Sweep sweep(pooling, pooling.windows.output(), kLanes);
  launch(context, label_winners<T, kLanes, Labeller>, grid_for(sweep.items), sweep, input.data<T>(), labeller, output);
}

template <class Winner>
const Winner* find_positions(KernelContext& context, const Pooling& pooling, TensorView input) {
  Winner* winners = context.scratch<Winner>(element_count(pooling.output_shape));
  const auto find = [&]<class T, int kLanes>() {
    launch_labelling<T, kLanes>(context, pooling, input, Position<Winner>(), winners);
  };
  with_packs(pooling, find, input);
  return winners;
}

bool falls_into_cells(const PoolWindows<int64_t>& windows) {
  const auto halves = [](const PoolAxis<int64_t>& axis) { return axis.stride == 2 && axis.window <= kSmallWindow; };
  return windows.z.window == 1 && windows.z.stride == 1 && halves(windows.y) && halves(windows.x);
}

}  // namespace

void max_pool(KernelContext& context, const Pooling& pooling, TensorView input, MutableTensorView output) {
  const auto pool = [&]<class T, int kLanes>() {
    launch_labelling<T, kLanes>(context, pooling, input, OwnValue<T>(), output.data<T>());
  };
  with_packs(pooling, pool, input, output);
}

void pick_at_winners(KernelContext& context, const Pooling& pooling, TensorView input, TensorView picked,
                     MutableTensorView output) {
  const auto pick = [&]<class T, int kLanes>() {
    launch_labelling<T, kLanes>(context, pooling, input, PickedValue<T>{{}, picked.data<T>()}, output.data<T>());
  };
  with_packs(pooling, pick, input, picked, output);
}

const int32_t* find_winners(KernelContext& context, const Pooling& pooling, TensorView input) {
  return find_positions<int32_t>(context, pooling, input);
}

void sum_of_won(KernelContext& context, const Pooling& pooling, const int32_t* winners, TensorView grad,
                MutableTensorView output) {
  const auto sum = [&]<class T, int kLanes>() {
    const Sweep sweep(pooling, pooling.windows.input(), kLanes);
    launch(context, sum_by_pixel<T, kLanes>, grid_for(sweep.items), sweep, winners, grad.data<T>(), output.data<T>());
  };
  with_packs(pooling, sum, grad, output);
}

void max_pool_gradient(KernelContext& context, const Pooling& pooling, TensorView input, TensorView grad,
                       MutableTensorView output) {
  const auto& [planes, rows, columns] = pooling.windows;
  if (!falls_into_cells(pooling.windows)) {
    return sum_of_won(context, pooling, find_winners(context, pooling, input), grad, output);
  }
  const ImageSize<int64_t> cells{planes.input, ceil_div(rows.input + rows.pad, 2),
                                 ceil_div(columns.input + columns.pad, 2)};
  const uint8_t* winners = find_positions<uint8_t>(context, pooling, input);
  const auto sum = [&]<class T, int kLanes>() {
    const Sweep sweep(pooling, cells, kLanes);
    launch(context, sum_by_cell<T, kLanes>, grid_for(sweep.items), sweep, winners, grad.data<T>(), output.data<T>());
  };
  with_packs(pooling, sum, grad, output);
}

}  // namespace runnel::cuda
