// The tiled kernel. A block computes one chain for a rectangle of results, and each thread keeps some of them in
// registers, adding the terms in ascending order. The factors are gathered through tables of offsets in shared memory,
// so one kernel serves matrices, strided einsums and all three passes of a convolution.
#pragma once

#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/nest.cuh"
#include "kernels/cuda/products/panel.cuh"
#include "kernels/cuda/products/tiles.h"

namespace runnel::cuda {

struct TileArguments {
  const void* a;
  const void* b;
  void* c;
  bool packs_a;  // whether these can be accessed 16 bytes at a time
  bool packs_b;
  bool packs_c;
  int chain_length;
  int64_t chain_stride;
  Divisor<uint32_t> column_tiles;
  Divisor<uint32_t> row_tiles;
  Divisor<uint32_t> chains;
  Divisor<uint32_t> channels;
  ImageBounds<int32_t> bounds;
  Nest<int32_t> batch;
  Nest<int32_t> rows;
  Nest<int32_t> columns;
  Nest<int32_t> inner;
  Epilogue epilogue;  // needs `packs_c`
};

// A chain is filled up to whole steps with +0 * -0, the one product whose addition changes no sum, not even -0.
template <class T>
__device__ __forceinline__ const T* negative_zeros() {
  alignas(kPackBytes) static __device__ T zeros[] = {-0.0, -0.0, -0.0, -0.0};
  return zeros;
}

// `Size` has the constant `kShape`.
template <class T, class Size, bool kAAlongTerms, bool kBAlongTerms>
class Tile {
 public:
  static constexpr TileShape kShape = Size::kShape;
  static constexpr int kThreads = kShape.threads();
  static constexpr int kPack = kPackSize<T>;
  using PanelA = Panel<T, kShape.rows, kShape.depth, kShape.thread_rows, kAAlongTerms>;
  using PanelB = Panel<T, kShape.columns, kShape.depth, kShape.thread_columns, kBAlongTerms>;
  // Terms are located this many at a time, one lot ahead of their use.
  static constexpr int kTermLot = 64;
  static_assert(kThreads >= kTermLot && kTermLot % kShape.depth == 0 && PanelB::kGroup == kPack);

  // An int4 holds a position in the image, and in `w` an offset in `a`.
  struct Shared {
    PanelA a[kShape.stages];
    PanelB b[kShape.stages];
    int4 a_terms[2 * kTermLot];
    int4 a_rows[kShape.rows];
    int b_terms[2 * kTermLot];  // negative beyond the chain
    int b_columns[kShape.columns];
    int c_rows[kShape.rows];
    int c_columns[kShape.columns];
  };

  __device__ __forceinline__ Tile(const TileArguments& product, Shared& shared) : product_(product), shared_(shared) {
    uint32_t index = blockIdx.x;
    first_column_ = product.column_tiles.split(index) * kShape.columns;
    first_row_ = product.row_tiles.split(index) * kShape.rows;
    chain_ = product.chains.split(index);
    locate_lines(product.batch.locate(index));
    // A warp has 4 row readers by 8 column readers. Shared memory serves 16-byte reads twice as fast if every four
    // neighbouring lanes ask for only two addresses, so each four form a square.
    constexpr unsigned kWarpsAcross = PanelB::kReaders / 8;
    const unsigned warp = threadIdx.x / kWarpSize;
    const unsigned lane = threadIdx.x % kWarpSize;
    row_reader_ = warp / kWarpsAcross * 4 + lane / 16 * 2 + lane % 2;
    column_reader_ = warp % kWarpsAcross * 8 + lane / 2 % 8;
  }

  // The copies run `stages - 1` steps ahead of the arithmetic.
  __device__ __forceinline__ void multiply() {
    constexpr int kLead = (kShape.stages - 1) * kShape.depth;
    const int length = min(product_.chain_length, product_.inner.count - chain_ * product_.chain_length);
    locate_terms(0, length);
    int filling = 0;
#pragma unroll 1
    for (int term = 0; term < length + kLead; term += kShape.depth) {
      wait_for_copy_groups<kShape.stages - 2>();
      __syncthreads();
      if (term < length) start_copies(filling, term);
      close_copy_group();
      if (term % kTermLot == 0 && term + kTermLot < length) locate_terms(term + kTermLot, length);
      filling = filling + 1 == kShape.stages ? 0 : filling + 1;
      if (term >= kLead) add_terms(filling);
    }
  }

  // Moving the next patch into the first lets one copy of the epilogue's code serve all, without leaving registers.
  __device__ __forceinline__ void store() {
#pragma unroll 1
    for (int patch = 0; patch < kPatches; ++patch) {
      store_patch(sums_[0], PanelA::first_line(row_reader_, patch / kPatchesAcross),
                  PanelB::first_line(column_reader_, patch % kPatchesAcross));
#pragma unroll
      for (int i = 0; i + 1 < kPatches; ++i) sums_[i] = sums_[i + 1];
    }
  }

 private:
  static constexpr int kFarOutside = -(1 << 30);
  static constexpr int kPatchRows = PanelA::kGroup;
  static constexpr int kPatchesAcross = kShape.thread_columns / kPack;
  static constexpr int kPatches = kShape.thread_rows / kPatchRows * kPatchesAcross;
  using Sums = Patch<T, kPatchRows, kPack>;

  // A line beyond the matrix repeats the first, and is never stored.
  __device__ __forceinline__ void locate_lines(const Place<int>& matrix) {
#pragma unroll 1
    for (int i = threadIdx.x; i < kShape.rows + kShape.columns; i += kThreads) {
      if (i < kShape.rows) {
        const int row = first_row_ + i;
        const Place<int> at = product_.rows.locate(row < product_.rows.count ? row : 0, product_.bounds.first);
        shared_.a_rows[i] = {at.position[0], at.position[1], at.position[2], matrix.a + at.a};
        shared_.c_rows[i] = matrix.c + at.c;
      } else {
        const int column = first_column_ + i - kShape.rows;
        const Place<int> at = product_.columns.locate(column < product_.columns.count ? column : 0);
        shared_.b_columns[i - kShape.rows] = matrix.b + at.b;
        shared_.c_columns[i - kShape.rows] = at.c;
      }
    }
  }

  __device__ __forceinline__ void locate_terms(int first, int length) {
    if (threadIdx.x < kThreads - kTermLot) return;
    const int term = first + threadIdx.x % kTermLot;
    const Place<int> at = product_.inner.locate(chain_ * product_.chain_length + term);
    const int slot = term & (2 * kTermLot - 1);
    shared_.a_terms[slot] = {term < length ? at.position[0] : kFarOutside, at.position[1], at.position[2], at.a};
    shared_.b_terms[slot] = term < length ? at.b : -1;
  }

  struct CopyA {
    template <int kWidth>
    __device__ __forceinline__ void operator()(T* target, int row, int term) const {
      const int4 from = rows[row];
      const int4 by = terms[term];
      start_copy<kWidth>(target, a + (from.w + by.w), bounds.contain(from.x + by.x, from.y + by.y, from.z + by.z));
    }

    const T* a;
    const int4* rows;
    const int4* terms;
    const ImageBounds<int>& bounds;
  };

  struct CopyB {
    template <int kWidth>
    __device__ __forceinline__ void operator()(T* target, int column, int term) const {
      const int by = terms[term];
      start_copy<kWidth>(target, by >= 0 ? b + (columns[column] + by) : negative_zeros<T>(), true);
    }

    const T* b;
    const int* columns;
    const int* terms;
  };

  __device__ __forceinline__ void start_copies(int stage, int first_term) {
    const int slot = first_term & (2 * kTermLot - 1);
    const CopyA copy_a{static_cast<const T*>(product_.a), shared_.a_rows, shared_.a_terms + slot, product_.bounds};
    const CopyB copy_b{static_cast<const T*>(product_.b), shared_.b_columns, shared_.b_terms + slot};
    PanelA& a = shared_.a[stage];
    PanelB& b = shared_.b[stage];
    product_.packs_a ? a.template fill<kThreads, kPack>(copy_a) : a.template fill<kThreads, 1>(copy_a);
    product_.packs_b ? b.template fill<kThreads, kPack>(copy_b) : b.template fill<kThreads, 1>(copy_b);
  }

  __device__ __forceinline__ void add_terms(int stage) {
#pragma unroll
    for (int first = 0; first < kShape.depth; first += kPack) {
      T a[kShape.thread_rows][kPack];
      T b[kShape.thread_columns][kPack];
      shared_.a[stage].read(row_reader_, first, a);
      shared_.b[stage].read(column_reader_, first, b);
#pragma unroll
      for (int term = 0; term < kPack; ++term) {
#pragma unroll
        for (int row = 0; row < kShape.thread_rows; ++row) {
#pragma unroll
          for (int column = 0; column < kShape.thread_columns; ++column) {
            T& sum = sums_[row / kPatchRows * kPatchesAcross + column / kPack].rows[row % kPatchRows][column % kPack];
            sum = mul_add(a[row][term], b[column][term], sum);
          }
        }
      }
    }
  }

  __device__ __forceinline__ void store_patch(Sums& sums, int row, int column) const {
    const int rows_left = product_.rows.count - first_row_ - row;
    const int columns_left = product_.columns.count - first_column_ - column;
    if (rows_left <= 0 || columns_left <= 0) return;
    int elements[kPatchRows];
#pragma unroll
    for (int i = 0; i < kPatchRows; ++i) elements[i] = shared_.c_rows[row + i] + shared_.c_columns[column];
    uint32_t pixel = elements[0];
    apply_stages(product_.epilogue, elements, static_cast<int>(product_.channels.split(pixel)), sums);

    T* const c = static_cast<T*>(product_.c) + chain_ * product_.chain_stride;
#pragma unroll
    for (int i = 0; i < kPatchRows; ++i) {
      if (i >= rows_left) break;
      if (product_.packs_c) {
        store_pack(c + elements[i], sums.rows[i]);
        continue;
      }
#pragma unroll
      for (int lane = 0; lane < kPack; ++lane) {
        if (lane < columns_left) c[shared_.c_rows[row + i] + shared_.c_columns[column + lane]] = sums.rows[i][lane];
      }
    }
  }

  const TileArguments& product_;
  Shared& shared_;
  int first_row_;
  int first_column_;
  int chain_;
  int row_reader_;
  int column_reader_;
  Sums sums_[kPatches] = {};
};

template <class T, class Size, bool kAAlongTerms, bool kBAlongTerms>
__global__ void __launch_bounds__(Size::kShape.threads(), Size::kShape.resident_blocks)
    multiply_tile(const __grid_constant__ TileArguments product) {
  using Block = Tile<T, Size, kAAlongTerms, kBAlongTerms>;
  __shared__ typename Block::Shared shared;
  Block tile(product, shared);
  tile.multiply();
  tile.store();
}

}  // namespace runnel::cuda
