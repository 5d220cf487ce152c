// The vector loops of a product. A strip is a column of register tiles that share one panel of `b`.
#pragma once

#include <cstdint>

namespace runnel::cpu {

struct Epilogue;

inline constexpr int kTileRows = 6;
inline constexpr int kMaxStripRows = 32 * kTileRows;
inline constexpr int kMaxPanelBytes = 256;     // of one term
inline constexpr int kMaxBlockTerms = 256;     // of one strip
inline constexpr int kMaxBlockBytes = 32'768;  // of one panel, over those terms

// Rows of `a` are read where they stand, through offsets. That is what spares a convolution its im2col buffer.
struct RowOffsets {
  int64_t count = 0;
  int64_t a[kMaxStripRows + kTileRows];
  int64_t c[kMaxStripRows + kTileRows];

  void push_back(int64_t a_offset, int64_t c_offset) {
    a[count] = a_offset;
    c[count++] = c_offset;
  }
  // A tile that overhangs computes the last row again.
  void pad() {
    for (int64_t i = count; i < count + kTileRows; ++i) {
      a[i] = a[count - 1];
      c[i] = c[count - 1];
    }
  }
};

// Consecutive terms that are evenly spaced in both factors.
struct Run {
  int64_t a;
  int64_t b;
  int64_t length;
};

struct Terms {
  const Run* begin = nullptr;
  const Run* end = nullptr;
  int64_t a_step = 0;  // never 0 in a run
  int64_t b_step = 0;
};

template <class T>
struct Strip {
  const RowOffsets* rows;
  int64_t columns;  // at most a panel; for a single row, any number
  Terms terms = {};
  const T* a = nullptr;
  const T* b = nullptr;
  bool packed = false;         // if so, the terms of `b` follow each other, padded to whole vectors
  int64_t panel_stride = 0;    // from one panel of `b` to the next
  const T* initial = nullptr;  // sums to continue, laid out like `c`; null to start from zero
  T* c;
  const Epilogue* epilogue = nullptr;
  int64_t channel = 0;  // of the first column
  int64_t element = 0;  // the position of `c` in the output
  // What the next strip will read is fetched meanwhile, this many bytes further for each term of each tile.
  const void* prefetch = nullptr;
  int64_t prefetch_step = 0;
};

template <class T>
struct StripKernels {
  int64_t lanes;
  int64_t panel_width;
  void (*multiply)(const Strip<T>& strip);
  // Packs one panel. `column_offsets` is null if the columns are consecutive.
  void (*pack)(const T* b, const Terms& terms, const int64_t* column_offsets, int64_t columns, T* target);
};

// In a lanewise product, such as a depthwise convolution, each column has its own element of `a`. Float only.
template <class T>
StripKernels<T> strip_kernels(bool lanewise);
template <>
StripKernels<float> strip_kernels(bool lanewise);
template <>
StripKernels<double> strip_kernels(bool lanewise);

}  // namespace runnel::cpu
