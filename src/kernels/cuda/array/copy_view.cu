// Copying between strided views. Runs that are dense on both sides move as wide words. Where the two sides are dense
// along different axes, tiles are turned in shared memory, so that reads and writes are both coalesced.
#include "kernels/common/copy_axes.h"
#include "kernels/common/movement.h"
#include "kernels/cuda/array/move.cuh"

namespace runnel::cuda {
namespace {

// One launch counts its words in 32 bits, and so has at most this many axes, each longer than 1.
constexpr int64_t kMaxWords = INT32_MAX;
constexpr int kMaxLaunchAxes = 30;

constexpr int kTileSide = kWarpSize;
constexpr int kTileWarps = 4;
// Along a shorter axis, most of a tile's threads would idle, and the caches do as well.
constexpr int64_t kShortestTiledAxis = 8;

struct StridedRoute {
  StridedRoute(const AxisList& list, const char* source, char* target) : start{source, target}, rank(list.count()) {
    for (int i = 0; i < rank; ++i) axes[i] = {Divisor<uint32_t>(list[i].size), list[i].from, list[i].to};
  }

  __device__ __forceinline__ Move operator()(int64_t i, int /*word*/) const {
    auto rest = static_cast<uint32_t>(i);
    Move move = start;
#pragma unroll 1
    for (int axis = rank - 1; axis > 0; --axis) advance(move, axis, axes[axis].size.split(rest));
    advance(move, 0, rest);
    return move;
  }

  __device__ __forceinline__ void advance(Move& move, int axis, uint32_t steps) const {
    move.from += steps * axes[axis].from;
    move.to += steps * axes[axis].to;
  }

  Move start;
  int rank;
  struct {
    Divisor<uint32_t> size;
    int64_t from;
    int64_t to;
  } axes[kMaxLaunchAxes] = {};
};

// The source is dense along `rows`, and the target along `columns`.
struct Plane {
  CopyAxis rows;
  CopyAxis columns;
  Divisor<uint32_t> tiles_down;
  Divisor<uint32_t> tiles_across;
};

template <class Word>
__global__ void __launch_bounds__(kTileSide* kTileWarps)
    turn_tiles(const __grid_constant__ StridedRoute planes, Plane plane, RunGuard guard) {
  follow_earlier_kernels();
  __shared__ Word tile[kTileSide][kTileSide + 1];  // the odd length spreads a column over all banks
  if (guard.failed()) return;
  uint32_t block = blockIdx.x;
  const int64_t left = plane.tiles_across.split(block) * kTileSide;
  const int64_t top = plane.tiles_down.split(block) * kTileSide;
  const Move start = planes(block, 0);
  const auto height = static_cast<int>(plane.rows.size - top);
  const auto width = static_cast<int>(plane.columns.size - left);
  const int lane = threadIdx.x;
  const int warp = threadIdx.y;

  const char* source = start.from + (top + lane) * plane.rows.from + (left + warp) * plane.columns.from;
  Word words[kTileSide / kTileWarps] = {};
#pragma unroll
  for (int step = 0; step < kTileSide; step += kTileWarps) {
    if (lane < height && warp + step < width) {
      words[step / kTileWarps] = *reinterpret_cast<const Word*>(source + step * plane.columns.from);
    }
  }
#pragma unroll
  for (int step = 0; step < kTileSide; step += kTileWarps) tile[warp + step][lane] = words[step / kTileWarps];
  __syncthreads();
  char* target = start.to + (top + warp) * plane.rows.to + (left + lane) * plane.columns.to;
#pragma unroll
  for (int step = 0; step < kTileSide; step += kTileWarps) {
    if (lane < width && warp + step < height) {
      *reinterpret_cast<Word*>(target + step * plane.rows.to) = tile[lane][warp + step];
    }
  }
}

int64_t position_count(const AxisList& axes) {
  int64_t count = 1;
  for (int i = 0; i < axes.count(); ++i) count *= axes[i].size;
  return count;
}

// Recounts a dense last axis in the widest word that every position allows, and returns that word's size.
int64_t widen_runs(AxisList& axes, int64_t width, const char* source, const char* target) {
  if (axes.last().from != width || axes.last().to != width) return width;
  const int64_t run = axes.take_last().size * width;
  int64_t word = widest_word({run, address_of(source), address_of(target)});
  for (int i = 0; i < axes.count(); ++i) word = widest_word({word, axes[i].from, axes[i].to});
  if (run > word) axes.push({run / word, word, word});
  return word;
}

void copy_words(const KernelContext& context, AxisList& axes, int64_t word, const char* source, char* target,
                RunGuard guard);

void copy_in_halves(const KernelContext& context, const AxisList& axes, int64_t word, const char* source, char* target,
                    RunGuard guard) {
  const CopyAxis outer = axes[0];
  for (const int64_t begin : {int64_t{0}, outer.size / 2}) {
    AxisList half = axes;
    half[0].size = begin == 0 ? outer.size / 2 : outer.size - begin;
    if (half[0].size == 1) half.take(0);
    copy_words(context, half, word, source + begin * outer.from, target + begin * outer.to, guard);
  }
}

// Uses up `axes`.
void copy_words(const KernelContext& context, AxisList& axes, int64_t word, const char* source, char* target,
                RunGuard guard) {
  const int64_t count = position_count(axes);
  if (count > kMaxWords) return copy_in_halves(context, axes, word, source, target, guard);
  const int crossing = axes.densest_in_source(std::abs(axes.last().from));
  if (crossing < 0 || axes[crossing].size < kShortestTiledAxis || axes.last().size < kShortestTiledAxis) {
    return move_words(context, StridedRoute(axes, source, target), word, count, guard);
  }
  const CopyAxis columns = axes.take_last();
  const CopyAxis rows = axes.take(crossing);
  const Plane plane{rows, columns, Divisor<uint32_t>(ceil_div(rows.size, kTileSide)),
                    Divisor<uint32_t>(ceil_div(columns.size, kTileSide))};
  const auto tiles =
      static_cast<unsigned>(position_count(axes)) * plane.tiles_down.value() * plane.tiles_across.value();
  with_word(word, [&]<class Word>() {
    launch(context, turn_tiles<Word>, Grid{tiles, dim3(kTileSide, kTileWarps)}.early(),
           StridedRoute(axes, source, target), plane, guard);
  });
}

void copy_elements(const KernelContext& context, DType dtype, const void* source, const View& from, void* target,
                   const View& to, RunGuard guard) {
  for (const int64_t size : from.sizes) {
    if (size == 0) return;
  }
  const auto width = static_cast<int64_t>(element_size(dtype));
  const char* const origin = static_cast<const char*>(source) + from.offset * width;
  char* const destination = static_cast<char*>(target) + to.offset * width;
  AxisList axes(from, to, width);
  const int64_t word = widen_runs(axes, width, origin, destination);
  copy_words(context, axes, word, origin, destination, guard);
}

}  // namespace
}  // namespace runnel::cuda

namespace runnel::device {

DTypeSet movable_types() { return kPlainTypes; }

void copy_view(KernelContext& context, DType dtype, const void* source, const View& from, void* target,
               const View& to) {
  cuda::copy_elements(context, dtype, source, from, target, to, {});
}

void assign_view(KernelContext& context, const TensorView& source, const View& from, const MutableTensorView& variable,
                 const View& to) {
  cuda::copy_elements(context, source.dtype(), source.raw(), from, variable.raw(), to, cuda::run_guard(context));
}

}  // namespace runnel::device
