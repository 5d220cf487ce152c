// The coordinates of nonzero elements. Each block counts those of its stretch, and later lists them.
#include <numeric>

#include "backend/kernel_table.h"
#include "geometry/view.h"
#include "kernels/cuda/array/any_dtype.cuh"
#include "kernels/cuda/array/block_count.cuh"

namespace runnel::cuda {
namespace {

constexpr int kMaxStretches = 1024;

struct Stretches {
  __device__ __forceinline__ int64_t begin() const { return blockIdx.x * length; }
  __device__ __forceinline__ int64_t end() const { return minimum(begin() + length, size); }

  __device__ __forceinline__ bool is_nonzero(int64_t i) const {
    return i < size && input.read<bool>(i, []<class T>(T value) {
      if constexpr (kIsComplex<T>) {
        return value.re != 0 || value.im != 0;
      } else {
        return widen(value) != 0;
      }
    });
  }

  AnyInput<NumericTypes> input;
  int64_t size;
  int64_t length;  // a multiple of the block's threads
};

__global__ void count_nonzero(Stretches stretches, int* counts) {
  int count = 0;
  for (int64_t i = stretches.begin() + threadIdx.x; i < stretches.end(); i += blockDim.x)
    count += stretches.is_nonzero(i);
  count = count_in_block(count).total;
  if (threadIdx.x == 0) counts[blockIdx.x] = count;
}

__global__ void list_nonzero(Stretches stretches, const int* counts, int64_t* positions) {
  for (int earlier = 0; earlier < blockIdx.x; ++earlier) positions += counts[earlier];
  for (int64_t first = stretches.begin(); first < stretches.end(); first += blockDim.x) {
    const bool is_nonzero = stretches.is_nonzero(first + threadIdx.x);
    const BlockCount found = count_in_block(is_nonzero);
    if (is_nonzero) positions[found.before] = first + threadIdx.x;
    positions += found.total;
  }
}

__global__ void write_coordinate(const int64_t* positions, int64_t count, Divisor<uint64_t> stride,
                                 Divisor<uint64_t> size, int rank, int64_t* column) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    uint64_t outer = stride.quotient(positions[i]);
    column[i * rank] = static_cast<int64_t>(size.split(outer));
  }
}

struct Where {
  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const int rank = input.rank();
    if (input.size() == 0) return static_cast<void>(context.allocate_output(0, {0, rank}));
    const Stretches stretches{{input.raw(), input.dtype() == DType::kBool ? DType::kUint8 : input.dtype()},
                              input.size(),
                              ceil_div(input.size(), kMaxStretches * kBlockThreads) * kBlockThreads};
    const auto blocks = static_cast<unsigned>(ceil_div(input.size(), stretches.length));
    int* counts = context.scratch<int>(blocks);
    launch(context, count_nonzero, {blocks}, stretches, counts);
    int host_counts[kMaxStretches];
    card_of(context).copy(host_counts, counts, blocks * sizeof(int), RN_COPY_TO_HOST);
    const int64_t found = std::accumulate(host_counts, host_counts + blocks, int64_t{0});

    auto* coordinates = context.allocate_output(0, {found, rank}).data<int64_t>();
    if (found == 0 || rank == 0) return;
    int64_t* positions = rank == 1 ? coordinates : context.scratch<int64_t>(found);
    launch(context, list_nonzero, {blocks}, stretches, counts, positions);
    for (int axis = 0; rank > 1 && axis < rank; ++axis) {
      launch(context, write_coordinate, grid_for(found), positions, found,
             Divisor<uint64_t>(product_of(input.shape(), axis + 1, rank)), Divisor<uint64_t>(input.dim(axis)), rank,
             coordinates + axis);
    }
  }
};

}  // namespace

void register_where_kernels(KernelTable& table) {
  table.add_untyped<Where>("Where").types(NumericTypes::kSet | DType::kBool);
}

}  // namespace runnel::cuda
