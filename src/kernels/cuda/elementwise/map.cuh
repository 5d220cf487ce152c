// A kernel that is compiled for one function and type: for the commonest element-wise ops, casts and fills.
#pragma once

#include <array>
#include <utility>

#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"
#include "kernels/cuda/elementwise/map_layout.h"
#include "kernels/cuda/elementwise/operands.h"

namespace runnel::cuda {

// Makes a formula on widened elements, such as those of numerics/elementwise.h, a function of stored ones.
template <class T, class Formula>
struct Widened {
  template <class... Ts>
  __device__ __forceinline__ T operator()(Ts... operands) const {
    return to_storage<T>(Formula{}(from_storage(operands)...));
  }
};

namespace mapping {

// Enough loads in flight to keep the memory busy, also for an op with one narrow operand.
inline constexpr int kPacksPerThread = 2;

// A MapLayout in packs along the innermost axis.
template <class In>
struct Operands {
  const In* data[kMaxOperands];
  int64_t packs;
  int rank;
  Divisor<uint64_t> sizes[kMaxMapAxes];
  int64_t strides[kMaxMapAxes][kMaxOperands];

  template <int kLanes, int kCount>
  __device__ __forceinline__ void load(int64_t pack, Pack<In, kLanes>* values) const {
    int64_t offsets[kMaxOperands] = {};
    auto rest = static_cast<uint64_t>(pack);
#pragma unroll 1
    for (int axis = 0; axis < rank - 1; ++axis) {
      const auto coordinate = static_cast<int64_t>(sizes[axis].split(rest));
#pragma unroll
      for (int i = 0; i < kCount; ++i) offsets[i] += coordinate * strides[axis][i];
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const In* source = data[i] + offsets[i] + static_cast<int64_t>(rest) * strides[rank - 1][i];
      if (kLanes == 1 || strides[0][i] != 0) {
        values[i] = load_pack<kLanes>(source);
      } else {
        values[i] = repeated_pack<kLanes>(*source);
      }
    }
  }
};

// Nothing is `restrict`, because the output may be an operand.
template <int kLanes, class Function, class Out, class In, int... kOperands>
__global__ void __launch_bounds__(kBlockThreads)
    map_packs(const __grid_constant__ Operands<In> operands, Function function, RunGuard guard, Out* output) {
  follow_earlier_kernels();
  if (guard.failed()) return;
  const int64_t first = int64_t{blockIdx.x} * (kPacksPerThread * kBlockThreads) + threadIdx.x;
  Pack<In, kLanes> values[kPacksPerThread][kMaxOperands];
#pragma unroll
  for (int turn = 0; turn < kPacksPerThread; ++turn) {
    const int64_t pack = first + turn * kBlockThreads;
    if (pack < operands.packs) operands.template load<kLanes, int{sizeof...(kOperands)}>(pack, values[turn]);
  }
#pragma unroll
  for (int turn = 0; turn < kPacksPerThread; ++turn) {
    const int64_t pack = first + turn * kBlockThreads;
    if (pack >= operands.packs) return;
    Pack<Out, kLanes> results;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) results[lane] = function(values[turn][kOperands][lane]...);
    store_pack(output + pack * kLanes, results);
  }
}

// Covers `count` elements from `first`, which is 0 unless the layout has one axis.
template <class In>
Operands<In> make_operands(const MapLayout& layout, std::span<const TensorView> tensors, int lanes, int64_t first,
                           int64_t count) {
  Operands<In> operands{.packs = count / lanes, .rank = layout.rank};
  for (size_t i = 0; i < tensors.size(); ++i) operands.data[i] = tensors[i].data<In>() + first * layout.strides[0][i];
  for (int axis = 0; axis < layout.rank; ++axis) {
    const int step = axis == 0 ? lanes : 1;
    operands.sizes[axis] = Divisor<uint64_t>(layout.sizes[axis] / step);
    for (size_t i = 0; i < tensors.size(); ++i) operands.strides[axis][i] = layout.strides[axis][i] * step;
  }
  return operands;
}

template <class Out, class In, class Function, int... kOperands>
void map_indexed(const KernelContext& context, Function function, MutableTensorView output,
                 std::span<const TensorView> tensors, RunGuard guard,
                 std::integer_sequence<int, kOperands...> /*operands*/) {
  constexpr int kLanes = kPackSize<Out> < kPackSize<In> ? kPackSize<Out> : kPackSize<In>;
  const std::array<Dims, sizeof...(kOperands)> shapes = {tensors[kOperands].shape()...};
  const MapLayout layout(output.shape(), shapes);
  const bool packable =
      (layout.rank == 1 || layout.sizes[0] % kLanes == 0) && are_aligned(kLanes * sizeof(Out), output.raw()) &&
      ((layout.strides[0][kOperands] == 0 || are_aligned(kLanes * sizeof(In), tensors[kOperands].raw())) && ...);
  const int64_t packed = packable ? output.size() / kLanes * kLanes : 0;

  const auto cover = [&](auto* kernel, int lanes, int64_t first, int64_t count) {
    if (count == 0) return;
    launch(context, kernel, grid_for(ceil_div(count / lanes, kPacksPerThread)).early(),
           make_operands<In>(layout, tensors, lanes, first, count), function, guard, output.data<Out>() + first);
  };
  cover(&map_packs<kLanes, Function, Out, In, kOperands...>, kLanes, 0, packed);
  cover(&map_packs<1, Function, Out, In, kOperands...>, 1, packed, output.size() - packed);
}

}  // namespace mapping

// output[i] = function(operands[i]...), with the operands broadcast to the output's shape. The output may be an operand
// of that shape. Does nothing if the guard has failed.
template <class Out, class In = Out, class Function, class... Views>
void map(const KernelContext& context, Function function, RunGuard guard, MutableTensorView output, Views... operands) {
  if (output.size() == 0) return;
  const std::array<TensorView, sizeof...(Views)> tensors = {operands...};
  mapping::map_indexed<Out, In>(context, function, output, tensors, guard,
                                std::make_integer_sequence<int, sizeof...(Views)>());
}

}  // namespace runnel::cuda
