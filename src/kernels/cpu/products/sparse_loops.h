// The vector loops of sparse products. They are named for a convolution, where the sparse factor is an image.
#pragma once

#include <cstdint>

namespace runnel::cpu {

struct Epilogue;

// The non-zero elements of one block of channels, for each pixel.
struct NonZeros {
  struct Span {
    int32_t first;
    int32_t last;
  };

  int64_t block_terms;
  Span* spans;  // by pixel
  float* values;
  int16_t* offsets;  // of each one's weights in a panel
};

// Adds one tap's block of channels to a row of sums for each of some positions. Every multiplication loads its weight,
// so the block's weights must stay in the L1 cache.
struct SparseStep {
  static constexpr int64_t kOutside = -1;
  static constexpr int64_t kLookAhead = 2;  // the lists of rows must go on this far beyond their end

  int64_t rows;
  int64_t columns;        // kSingleRowVectors vectors, or half as many
  const int64_t* pixels;  // that each row reads, or kOutside
  NonZeros lists;
  const float* weights;
  int64_t panel_stride;
  const float* upcoming_weights;  // fetched meanwhile, if not null
  float* sums;                    // kept from one step to the next
  bool is_first;
  bool is_last;
  // The last step finishes the sums, and stores them here.
  float* result;
  const int64_t* result_rows;
  const Epilogue* epilogue;
  int64_t channel;
};

struct SparseLoops {
  // Lists `length` channels, a whole number of vectors, of the pixels from `first` up to `last`. The lists follow
  // each other from `start`, and may write as far as they would reach if no element were zero.
  void (*list)(const float* image, int64_t pixel_stride, int64_t length, int64_t first, int64_t last, int64_t start,
               const NonZeros& lists);
  // Returns false if a finished sum is -0.
  bool (*add)(const SparseStep& step);
  // Makes panels of the vectors at some offsets from each of `sources`. Returns whether all their elements are finite.
  bool (*gather)(const float* const* sources, int64_t source_count, const int64_t* offsets, int64_t count,
                 int64_t panel_stride, float* panels);
  bool (*are_finite)(const float* values, int64_t count);  // a whole number of vectors
};

// All null on the portable target.
SparseLoops sparse_loops();

}  // namespace runnel::cpu
