#include "kernels/cpu/segment/fold.h"

#include "numerics/segment_ops.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kMaxColumnsInRegisters = 4;

template <Reduction kReduction, class T>
void fold(const Chunk& chunk, void* erased_totals) {
  auto* totals = static_cast<Wide<T>*>(erased_totals);
  const int64_t width = chunk.width;
  if (width <= kMaxColumnsInRegisters) return fold_columns<kReduction, T>(chunk, 0, totals);
  for (int64_t column = 0; column < width; ++column) totals[column] = segment::identity<kReduction, Wide<T>>();
  for (int64_t i = chunk.first; i < chunk.last; ++i) {
    const T* row = chunk.entry<T>(i);
    for (int64_t column = 0; column < width; ++column) {
      totals[column] = segment::combine<kReduction>(totals[column], widen(row[column]));
    }
  }
}

template <Reduction kReduction, class T>
void finish(Finish how, const void* totals, int64_t width, int64_t size, void* output) {
  finish_columns<kReduction>(how, static_cast<const Wide<T>*>(totals), 0, width, size, static_cast<T*>(output));
}

template <Reduction kReduction, class T>
void fill(Empty empty, int64_t width, void* output) {
  const T value = segment::empty_value<kReduction, T>(empty);
  for (int64_t column = 0; column < width; ++column) static_cast<T*>(output)[column] = value;
}

}  // namespace

FoldLoops fold_loops(DType dtype, Reduction reduction) {
  FoldLoops loops{};
  segment::dispatch_reduction<RealTypes>(reduction, dtype, [&]<Reduction kReduction, class T>() {
    loops = {fold<kReduction, T>, finish<kReduction, T>, fill<kReduction, T>};
  });
  vectorise(loops, dtype, reduction);
  return loops;
}

}  // namespace runnel::cpu
