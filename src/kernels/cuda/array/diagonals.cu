// Copies between matrices and bands of their diagonals.
#include "kernels/common/diagonals.h"
#include "kernels/cuda/array/move.cuh"

namespace runnel::device {

using namespace cuda;

namespace {

// Counts through the packed elements.
struct DiagonalRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto matrix = static_cast<uint64_t>(i);
    const auto slot = static_cast<int64_t>(longest.split(matrix));
    const PackedBand::Diagonal diagonal = band.diagonal(band.upper - static_cast<int64_t>(diagonals.split(matrix)));
    const int64_t step = slot - diagonal.gap;
    if (step < 0 || step >= diagonal.length) return {};
    const int64_t in_matrices = matrix * band.rows * band.columns + diagonal.start + step * (band.columns + 1);
    return {source + (joins ? i : in_matrices) * word, target + (joins ? in_matrices : i) * word};
  }

  const char* source;
  char* target;
  bool joins;
  PackedBand band;
  Divisor<uint64_t> diagonals;
  Divisor<uint64_t> longest;
};

struct BandPartRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto matrix = static_cast<uint64_t>(i);
    const auto column = static_cast<int64_t>(columns.split(matrix));
    const int64_t diagonal = column - static_cast<int64_t>(rows.split(matrix));
    return {diagonal >= -below && diagonal <= above ? input + i * word : nullptr, output + i * word};
  }

  const char* input;
  char* output;
  int64_t below;
  int64_t above;
  Divisor<uint64_t> rows;
  Divisor<uint64_t> columns;
};

}  // namespace

void move_diagonals(KernelContext& context, MoveKind kind, const PackedBand& band, const TensorView& source,
                    const MutableTensorView& target) {
  const bool joins = kind == MoveKind::kJoin;
  const DiagonalRoute route{source.data<char>(),
                            target.data<char>(),
                            joins,
                            band,
                            Divisor<uint64_t>(band.upper - band.lower + 1),
                            Divisor<uint64_t>(band.longest)};
  move_words(context, route, width_of(source), joins ? source.size() : target.size());
}

void keep_band(KernelContext& context, int64_t below, int64_t above, const TensorView& input,
               const MutableTensorView& output) {
  const BandPartRoute route{input.data<char>(),
                            output.data<char>(),
                            below,
                            above,
                            Divisor<uint64_t>(input.dim(input.rank() - 2)),
                            Divisor<uint64_t>(input.dim(input.rank() - 1))};
  move_words(context, route, width_of(input), input.size());
}

}  // namespace runnel::device
