#include "kernels/common/diagonals.h"

#include <algorithm>

#include "kernels/cpu/array/movement.h"

namespace runnel::device {

using namespace cpu;

void move_diagonals(KernelContext& context, MoveKind kind, const PackedBand& band, const TensorView& source,
                    const MutableTensorView& target) {
  const bool joins = kind == MoveKind::kJoin;
  for (int64_t k = std::max(band.lower, 1 - band.rows); k <= std::min(band.upper, band.columns - 1); ++k) {
    const auto [start, gap, length] = band.diagonal(k);
    const View in_matrices{{band.matrices, length}, {band.rows * band.columns, band.columns + 1}, start};
    const View in_packed{{band.matrices, length},
                         {(band.upper - band.lower + 1) * band.longest, 1},
                         (band.upper - k) * band.longest + gap};
    runnel::copy_view(context, source, joins ? in_packed : in_matrices, target, joins ? in_matrices : in_packed);
  }
}

void keep_band(KernelContext& context, int64_t below, int64_t above, const TensorView& input,
               const MutableTensorView& output) {
  const int64_t rows = input.dim(input.rank() - 2);
  const int64_t columns = input.dim(input.rank() - 1);
  const RunCopier element(input.dtype(), 1);
  const int64_t width = element.bytes();
  context.parallel_for(input.size() / columns, 30 + copy_cost(columns * width), [&](int64_t first, int64_t last) {
    for (int64_t line = first; line < last; ++line) {
      const int64_t row = line % rows;
      const int64_t begin = std::clamp<int64_t>(row - below, 0, columns);
      const int64_t end = std::min(row + above + 1, columns);
      const char* source = input.data<char>() + line * columns * width;
      char* target = output.data<char>() + line * columns * width;
      element.copy_each(begin, kZeroElement, 0, target, width);
      element.copy_each(end - begin, source + begin * width, width, target + begin * width, width);
      element.copy_each(columns - end, kZeroElement, 0, target + end * width, width);
    }
  });
}

}  // namespace runnel::device
