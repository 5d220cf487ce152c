// One warp's two products in attention, for `kRows` queries. Both add their terms as the separate ops would.
//
// score(chunk, first, count) fills in those columns of the scores, and pads them to a whole 16 with what adds nothing.
// mix(chunk, first, count) adds those values by their weights, and store(output, rows) writes the sums.
#pragma once

#include "kernels/cuda/compiled/attention_arguments.h"
#include "kernels/cuda/products/async_copy.cuh"
#include "kernels/cuda/products/half_packs.cuh"
#include "kernels/cuda/products/warp_product.cuh"

namespace runnel::cuda {

struct WarpWork {
  const AttentionArguments& at;
  const char* queries;
  char* scores;
  int lane;

  template <class T>
  __device__ __forceinline__ T* row_of_scores(int row) const {
    return reinterpret_cast<T*>(scores + row * at.score_pitch);
  }
};

// A lane has every 32nd key, and then `kColumns` of the output's columns.
template <int kQueries, int kColumns>
struct FloatProducts : WarpWork {
  static constexpr int kRows = kQueries;
  static constexpr int kPack = kPackSize<float>;

  template <int kCount>
  static __device__ __forceinline__ Pack<float, kCount> floats_at(const char* bytes) {
    return load_pack<kCount>(reinterpret_cast<const float*>(bytes));
  }

  template <int kKeys>
  __device__ __forceinline__ void score_keys(const char* chunk, int first) const {
    const int pitch = pitch_of(at.keys);
    float totals[kRows][kKeys] = {};
#pragma unroll(kRows == 1 ? 4 : 2)
    for (int offset = 0; offset < at.keys.line_bytes; offset += kPackBytes) {
      Pack<float, kPack> keys[kKeys];
#pragma unroll
      for (int k = 0; k < kKeys; ++k) keys[k] = floats_at<kPack>(chunk + (k * kWarpSize + lane) * pitch + offset);
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const auto query = floats_at<kPack>(queries + row * pitch + offset);
#pragma unroll
        for (int term = 0; term < kPack; ++term) {
#pragma unroll
          for (int k = 0; k < kKeys; ++k) totals[row][k] = mul_add(query[term], keys[k][term], totals[row][k]);
        }
      }
    }
#pragma unroll
    for (int k = 0; k < kKeys; ++k) {
      const int column = first + k * kWarpSize + lane;
#pragma unroll
      for (int row = 0; row < kRows; ++row)
        row_of_scores<float>(row)[column] = column < at.length ? totals[row][k] : -0.0F;
    }
  }

  __device__ __forceinline__ void score(const char* chunk, int first, int count) const {
    if (count > 3 * kWarpSize) return score_keys<4>(chunk, first);
    if (count > kWarpSize) score_keys<2>(chunk, first);
    const int done = count > kWarpSize ? 2 * kWarpSize : 0;
    if (count > done) score_keys<1>(chunk + done * pitch_of(at.keys), first + done);
  }

  __device__ __forceinline__ bool has_columns() const { return lane * kColumns * 4 < at.values.line_bytes; }

  __device__ __forceinline__ void mix(const char* chunk, int first, int count) {
    const char* own = chunk + (has_columns() ? lane * kColumns * 4 : 0);
#pragma unroll(kRows == 1 ? 4 : 2)
    for (int key = 0; key < count; key += kPack) {
      Pack<float, kColumns> values[kPack];
#pragma unroll
      for (int term = 0; term < kPack; ++term)
        values[term] = floats_at<kColumns>(own + (key + term) * pitch_of(at.values));
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const auto weights = load_pack<kPack>(row_of_scores<float>(row) + first + key);
#pragma unroll
        for (int term = 0; term < kPack; ++term) {
#pragma unroll
          for (int i = 0; i < kColumns; ++i) sums[row][i] = mul_add(weights[term], values[term][i], sums[row][i]);
        }
      }
    }
  }

  __device__ __forceinline__ void store(char* output, int rows) const {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      auto* line = reinterpret_cast<float*>(output + row * at.output.line_stride);
      if (row < rows && has_columns()) store_pack(line + lane * kColumns, narrow_pack<float>(sums[row]));
    }
  }

  Pack<float, kColumns> sums[kRows] = {};
};

// On tensor cores, for up to 32 * `kColumns` of the output's columns. Fewer than 16 queries are repeated.
template <class T, int kQueries, int kColumns>
struct HalfProducts : WarpWork {
  static constexpr int kRows = kQueries;
  static constexpr int kSide = 16;  // the lines and the terms of one load
  static constexpr int kSideBytes = kSide * sizeof(T);
  static constexpr int kSquares = 2 * kColumns;

  static __device__ __forceinline__ void load_square(uint32_t (&words)[4], const char* own) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(own))
                 : "memory");
  }
  static __device__ __forceinline__ void load_turned_square(uint32_t (&words)[4], const char* own) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(own))
                 : "memory");
  }
  static __device__ __forceinline__ void multiply(float (&totals)[2][4], const uint32_t (&a)[4],
                                                  const uint32_t (&b)[4]) {
    multiply_in_warp<T>(totals[0], a, b[0], b[1]);
    multiply_in_warp<T>(totals[1], a, b[2], b[3]);
  }

  // Calls use(row, column, pair) for this lane's pairs of a square of results.
  template <class Use>
  __device__ __forceinline__ void visit(const float (&totals)[2][4], Use use) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = i % 2 * 8 + lane / 4;
      const float* pair = totals[i / 2] + i % 2 * 2;
      if (row < kRows) use(row, i / 2 * 8 + lane % 4 * 2, Pack<float, 2>{pair[0], pair[1]});
    }
  }

  __device__ __forceinline__ void score(const char* chunk, int first, int count) const {
    constexpr int kAtOnce = 4;
    const int pitch = pitch_of(at.keys);
    const char* own_query = queries + lane % kSide % kRows * pitch + lane / kSide * kPackBytes;
    const char* own_key = chunk + (lane / kSide * 8 + lane % 8) * pitch + lane / 8 % 2 * kPackBytes;
#pragma unroll 1
    for (int start = 0; start < count; start += kAtOnce * kSide) {
      float totals[kAtOnce][2][4] = {};
#pragma unroll 2
      for (int offset = 0; offset < at.keys.line_bytes; offset += kSideBytes) {
        uint32_t query[4];
        load_square(query, own_query + offset);
#pragma unroll
        for (int k = 0; k < kAtOnce; ++k) {
          uint32_t keys[4];
          load_square(keys, own_key + (start + k * kSide < count ? start + k * kSide : 0) * pitch + offset);
          multiply(totals[k], query, keys);
        }
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (start + k * kSide >= count) break;
        visit(totals[k], [&](int row, int within, Pack<float, 2> pair) {
          const int column = first + start + k * kSide + within;
          const Pack<float, 2> padded{column < at.length ? pair[0] : 0, column + 1 < at.length ? pair[1] : 0};
          store_pack(row_of_scores<T>(row) + column, nearest_pack<T>(padded));
        });
      }
    }
  }

  __device__ __forceinline__ void mix(const char* chunk, int first, int count) {
    const int pitch = pitch_of(at.values);
    const char* own_weight = row_of_scores<char>(lane % kSide % kRows) + lane / kSide * kPackBytes;
    const char* own_value = chunk + lane % kSide * pitch + lane / kSide * kPackBytes;
#pragma unroll 2
    for (int key = 0; key < count; key += kSide) {
      uint32_t weights[4];
      load_square(weights, own_weight + (first + key) * sizeof(T));
#pragma unroll
      for (int square = 0; square < kSquares; ++square) {
        uint32_t values[4];
        load_turned_square(values, own_value + key * pitch + (has_square(square) ? square * kSideBytes : 0));
        multiply(sums[square], weights, values);
      }
    }
  }

  __device__ __forceinline__ bool has_square(int square) const { return square * kSideBytes < at.values.line_bytes; }

  __device__ __forceinline__ void store(char* output, int rows) const {
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      visit(sums[square], [&](int row, int column, Pack<float, 2> pair) {
        T* line = reinterpret_cast<T*>(output + row * at.output.line_stride);
        if (row < rows && has_square(square)) store_pack(line + square * kSide + column, narrow_pack<T>(pair));
      });
    }
  }

  float sums[kSquares][2][4] = {};
};

}  // namespace runnel::cuda
