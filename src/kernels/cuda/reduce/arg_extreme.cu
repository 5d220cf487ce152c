// ArgMax and ArgMin: where the first extreme stands. As for Max and Min, a NaN anywhere is the extreme.
#include "backend/kernel_table.h"
#include "kernels/cuda/device/errors.h"
#include "kernels/cuda/device/storage.cuh"
#include "kernels/cuda/reduce/passes.cuh"

namespace runnel::cuda {
namespace {

using Ordered = Join<FloatTypes, IndexTypes, Types<bool>>;

// The highest rank wins, whatever the dtype and the direction.
struct alignas(16) Candidate {
  int64_t rank;
  int64_t position;
};

template <class T>
__device__ __forceinline__ int64_t rank_of(T value, bool seeks_minimum) {
  int64_t order = 0;
  if constexpr (std::is_integral_v<T>) {
    order = value;
  } else {
    if (is_nan(value)) return INT64_MAX;
    using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    const int64_t magnitude = bits_as<Bits>(value) & (sizeof(T) == 4 ? INT32_MAX : INT64_MAX);
    order = value < 0 ? -magnitude : magnitude;
  }
  return seeks_minimum ? ~order : order;
}

struct Positions {
  void* data;
  int bytes;
  int64_t highest;  // that the output's dtype holds
  ErrorSite site;   // null if every position fits

  __device__ void store(int64_t index, int64_t position) const {
    if (position > highest) site.report(index, position);
    if (bytes == 8) static_cast<int64_t*>(data)[index] = position;
    if (bytes == 4) static_cast<uint32_t*>(data)[index] = static_cast<uint32_t>(position);
    if (bytes == 2) static_cast<uint16_t*>(data)[index] = static_cast<uint16_t>(position);
  }
};

// A Rule of passes.cuh.
template <class T>
struct Search {
  using In = T;
  using Total = Candidate;
  static constexpr int kPack = 1;

  Positions positions;
  bool seeks_minimum;

  __device__ __forceinline__ Candidate load(T element, [[maybe_unused]] int64_t position) const {
    if constexpr (std::is_same_v<T, Candidate>) {
      return element;
    } else {
      return {rank_of(from_storage(element), seeks_minimum), position};
    }
  }
  static __device__ __forceinline__ Candidate combine(Candidate a, Candidate b) {
    const bool b_wins = b.rank > a.rank || (b.rank == a.rank && b.position < a.position);
    return {b_wins ? b.rank : a.rank, b_wins ? b.position : a.position};
  }
  __device__ __forceinline__ void finish(int64_t index, Candidate best) const { positions.store(index, best.position); }
  Search<Candidate> for_totals() const { return {positions, seeks_minimum}; }
};

Positions positions_in(const KernelContext& context, const MutableTensorView& output, int64_t length) {
  const DType dtype = output.dtype();
  Positions positions{output.raw(), static_cast<int>(element_size(dtype))};
  positions.highest = INT64_MAX >> (64 - 8 * positions.bytes - (dtype == DType::kUint16 ? 1 : 0));
  if (length - 1 > positions.highest) {
    positions.site = error_site(
        context, [dtype](int64_t /*index*/, int64_t position) { return describe_unfit_position(position, dtype); });
  }
  return positions;
}

struct ArgExtreme {
  explicit ArgExtreme(bool seeks_minimum) : seeks_minimum(seeks_minimum) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Dims shape = input.shape();
    const int axis = extreme_axis(shape, context.input(1).to_int("the axis"));
    const Dims mask = reduction_mask({axis}, input.rank());
    const MutableTensorView output = context.allocate_output(0, reduced_shape(shape, mask, false));
    if (output.size() == 0) return;
    const Positions positions = positions_in(context, output, shape[axis]);
    dispatch(Ordered{}, input.dtype(), [&]<class T>() {
      run_passes(context, Search<T>{positions, seeks_minimum}, input.data<T>(), shape, mask, output.size());
    });
  }

  bool seeks_minimum;
};

}  // namespace

void register_arg_extreme_kernels(KernelTable& table) {
  table.add_untyped<ArgExtreme>("ArgMax", false).types(Ordered::kSet).host_inputs({1});
  table.add_untyped<ArgExtreme>("ArgMin", true).types(Ordered::kSet).host_inputs({1});
}

}  // namespace runnel::cuda
