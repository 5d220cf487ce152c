// The inner loops of a segment reduction, chosen by dtype and reduction so that their caller is built only once.
#pragma once

#include "base/dtype.h"
#include "numerics/segment_order.h"

namespace runnel::cpu {

// Entries `first` up to `last`. Entry i is the `width` elements at data + stride * (rows ? rows[i] : i).
struct Chunk {
  const void* data;
  int64_t width;
  int64_t stride;
  const int64_t* rows;
  int64_t entry_count;  // how far ahead `rows` may be read
  int64_t first;
  int64_t last;

  template <class T>
  const T* entry(int64_t i) const {
    return static_cast<const T*>(data) + stride * (rows ? rows[i] : i);
  }
};

// Totals are of the Wide type.
using FoldLoop = void (*)(const Chunk& chunk, void* totals);
using FinishLoop = void (*)(Finish finish, const void* totals, int64_t width, int64_t size, void* output);
using FillLoop = void (*)(Empty empty, int64_t width, void* output);

struct FoldLoops {
  FoldLoop fold;
  FinishLoop finish;
  FillLoop fill;
};

// For the dtypes and reductions that `segment::simplest_elements` gives.
FoldLoops fold_loops(DType dtype, Reduction reduction);

// Replaces the loops that have a vector form for this dtype and reduction.
void vectorise(FoldLoops& loops, DType dtype, Reduction reduction);

// The scalar forms, from a given column on, which also serve the columns that fill no vector.

// Keeps each total in a register, so it suits few columns.
template <Reduction kReduction, class T>
RUNNEL_INLINE void fold_columns(const Chunk& chunk, int64_t column, Wide<T>* totals) {
  for (; column < chunk.width; ++column) {
    auto total = segment::identity<kReduction, Wide<T>>();
    for (int64_t i = chunk.first; i < chunk.last; ++i) {
      total = segment::combine<kReduction>(total, widen(chunk.entry<T>(i)[column]));
    }
    totals[column] = total;
  }
}

template <Reduction kReduction, class T>
RUNNEL_INLINE void finish_columns(Finish finish, const Wide<T>* totals, int64_t column, int64_t width, int64_t size,
                                  T* output) {
  for (; column < width; ++column) {
    output[column] = segment::finished<kReduction>(finish, totals[column], size, output + column);
  }
}

}  // namespace runnel::cpu
