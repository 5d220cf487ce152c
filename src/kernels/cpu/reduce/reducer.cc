// A reduction is a series of passes, each of which turns every block of a run into one accumulator.
#include "kernels/cpu/reduce/reducer.h"

#include <cstring>

#include "geometry/reduction.h"

namespace runnel::cpu {
namespace {

// Columns are reduced in tiles of this width, so that all the lanes of a tile stay in the first-level cache.
constexpr int64_t kTileBytes = 1024;
constexpr int64_t kMinTileBytes = 128;
// More rows at once would outrun the hardware's prefetch streams.
constexpr int kRowsPerSweep = 8;
constexpr int64_t kBytesPerCycle = 16;

int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

using Load = decltype(Reducer::load);

// Rows that lie `stride` bytes apart.
struct Rows {
  const char* data;
  int64_t stride;

  Rows from(int64_t row) const { return {data + row * stride, stride}; }
};

// The lanes of one block of `width` columns side by side: lane j of the reduction order is row j here.
class LaneTile {
 public:
  LaneTile(const Fold& fold, int64_t width) : fold_(fold), width_(width), row_bytes_(width * fold.element_size) {}

  void reduce(Rows input, int length, char* output) {
    if (length <= kReductionLanes) return fold_tree(input, length, output);
    const int rounds = length / kReductionLanes;
    const int extra = length % kReductionLanes;
    Rows so_far = input;
    int round = 1;
    do {
      const int depth = static_cast<int>(lesser(rounds - round, kRowsPerSweep));
      const Rows next = input.from(int64_t{round} * kReductionLanes);
      // The lanes with one element more take it in the last sweep.
      const int longer = round + depth == rounds ? extra : 0;
      combine_rows(0, longer, so_far, next, depth + 1);
      combine_rows(longer, kReductionLanes, so_far, next, depth);
      so_far = lanes();
      round += depth;
    } while (round < rounds);
    fold_tree(so_far, kReductionLanes, output);
  }

  // The same for inputs of `input_size` bytes that must be loaded first.
  void load_and_reduce(Load load, int64_t input_size, Rows input, int length, char* output) {
    alignas(64) char loaded[sizeof lanes_];
    for (int first = 0; first < length; first += kReductionLanes) {
      const int count = static_cast<int>(lesser(length - first, kReductionLanes));
      char* target = first == 0 ? lanes_ : loaded;
      if (input.stride == width_ * input_size) {
        load(input.from(first).data, count * width_, target);
      } else {
        for (int row = 0; row < count; ++row) load(input.from(first + row).data, width_, target + row * row_bytes_);
      }
      if (first > 0) combine_rows(0, count, lanes(), {loaded, row_bytes_}, 1);
    }
    fold_tree(lanes(), static_cast<int>(lesser(length, kReductionLanes)), output);
  }

 private:
  Rows lanes() const { return {lanes_, row_bytes_}; }

  // Lanes [begin, end) become those rows of `first`, combined with theirs in `depth` rounds of `rest`.
  void combine_rows(int begin, int end, Rows first, Rows rest, int depth) {
    const int64_t round_stride = kReductionLanes * (rest.stride >> __builtin_ctzll(fold_.element_size));
    const int step = first.stride == row_bytes_ && rest.stride == row_bytes_ ? end - begin : 1;
    for (int lane = begin; lane < end; lane += step) {
      fold_.across_rows(first.from(lane).data, depth > 0 ? rest.from(lane).data : nullptr, depth, round_stride,
                        step * width_, lanes_ + lane * row_bytes_);
    }
  }

  void fold_tree(Rows source, int live, char* output) {
    for (int half = kReductionLanes / 2; half > 1; half /= 2) {
      if (live <= half) continue;
      combine_rows(0, live - half, source, source.from(half), 1);
      if (source.data != lanes_) combine_rows(live - half, half, source, source, 0);
      source = lanes();
      live = half;
    }
    fold_.across_rows(source.data, source.from(live - 1).data, live - 1, 0, width_, output);
  }

  const Fold& fold_;
  int64_t width_;
  int64_t row_bytes_;
  alignas(64) char lanes_[kReductionLanes * kTileBytes];
};

// Turns [outer, length, inner] into [outer, blocks, inner].
struct Pass {
  const Fold& fold;
  Load load;
  int64_t input_size;
  const char* input;
  AxisSplit split;
  int64_t blocks;
  char* output;

  void run(KernelContext& context) const {
    const int64_t column_cost = lesser(split.length, kReductionBlock) * fold.element_size * (load ? 3 : 1);
    if (split.inner == 1) {
      context.parallel_for(split.outer * blocks, column_cost / kBytesPerCycle + 10,
                           [this](int64_t first, int64_t last) { reduce_rows(first, last); });
      return;
    }
    const int64_t width = tile_width(context.thread_count(), column_cost);
    const int64_t tiles = ceil_div(split.inner, width);
    context.parallel_for(split.outer * blocks * tiles, column_cost * width / kBytesPerCycle + 60,
                         [&](int64_t first, int64_t last) {
                           int64_t block = first / tiles;
                           for (int64_t i = first; i < last; ++i) {
                             if (i == (block + 1) * tiles) ++block;
                             reduce_tile(block, (i - block * tiles) * width, width);
                           }
                         });
  }

  int64_t tile_width(int threads, int64_t column_cost) const {
    constexpr int64_t kWorthSharing = 16000 * kBytesPerCycle;
    int64_t width = kTileBytes / fold.element_size;
    while (split.outer * blocks * ceil_div(split.inner, width) < threads && width * fold.element_size > kMinTileBytes &&
           column_cost * lesser(width, split.inner) > kWorthSharing) {
      width /= 2;
    }
    return lesser(width, split.inner);
  }

  // A block's index counts over [outer, blocks]. Tiny blocks come only one to a run, and would feel a division.
  int64_t start_in_run(int64_t block) const { return blocks == 1 ? 0 : block % blocks * kReductionBlock; }
  int64_t first_row(int64_t block) const {
    return (blocks == 1 ? block : block / blocks) * split.length + start_in_run(block);
  }
  int block_length(int64_t block) const {
    return static_cast<int>(lesser(split.length - start_in_run(block), kReductionBlock));
  }

  void reduce_rows(int64_t block, int64_t last) const {
    alignas(64) char loaded[kReductionBlock * kMaxFoldElementSize];
    while (block < last) {
      const int length = block_length(block);
      // Neighbouring blocks of one length go in one call.
      int64_t count = last - block;
      if (blocks > 1) count = length < kReductionBlock ? 1 : lesser(count, split.length / length - block % blocks);
      const char* values = input + first_row(block) * input_size;
      if (load) {
        count = lesser(count, static_cast<int64_t>(sizeof loaded) / (length * fold.element_size));
        load(values, count * length, loaded);
        values = loaded;
      }
      fold.short_rows(values, count, length, output + block * fold.element_size);
      block += count;
    }
  }

  void reduce_tile(int64_t block, int64_t column, int64_t width) const {
    LaneTile tile(fold, lesser(width, split.inner - column));
    const Rows rows{input + (first_row(block) * split.inner + column) * input_size, split.inner * input_size};
    char* results = output + (block * split.inner + column) * fold.element_size;
    if (load) {
      tile.load_and_reduce(load, input_size, rows, block_length(block), results);
    } else {
      tile.reduce(rows, block_length(block), results);
    }
  }
};

// Leaves `result_count` accumulators in `results`. The input is not empty.
void run_passes(KernelContext& context, const Reducer& reducer, const void* input, Dims shape, const Dims& mask,
                int64_t result_count, char* results) {
  Pass pass{reducer.fold, reducer.load, reducer.input_size, static_cast<const char*>(input)};
  while (pass.output != results) {
    if (pass.split.length == 1) {
      pass.split = take_innermost_run(shape, mask);
      pass.split.inner *= reducer.values_per_element;
    }
    pass.blocks = ceil_div(pass.split.length, kReductionBlock);
    const int64_t count = pass.split.outer * pass.blocks * pass.split.inner;
    pass.output = count == result_count ? results : context.scratch<char>(count * reducer.fold.element_size);
    pass.run(context);
    pass.load = nullptr;
    pass.input_size = reducer.fold.element_size;
    pass.input = pass.output;
    pass.split.length = pass.blocks;
  }
}

}  // namespace

void reduce(KernelContext& context, const Reducer& reducer, const void* input, const Dims& shape, const Dims& mask,
            void* output) {
  int64_t reduced_count = 1;
  int64_t count = reducer.values_per_element;
  for (int axis = 0; axis < shape.size(); ++axis) (mask[axis] != 0 ? reduced_count : count) *= shape[axis];
  if (count == 0) return;

  const int64_t size = reducer.fold.element_size;
  char* accumulators = size == reducer.input_size ? static_cast<char*>(output) : context.scratch<char>(count * size);
  if (reduced_count == 0) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(accumulators + i * size, reducer.empty, size);
  } else {
    run_passes(context, reducer, input, shape, mask, count, accumulators);
  }
  if (!reducer.finish) return;
  context.parallel_for(count, 4, [&](int64_t first, int64_t last) {
    reducer.finish(accumulators + first * size, last - first, reduced_count,
                   static_cast<char*>(output) + first * reducer.input_size);
  });
}

}  // namespace runnel::cpu
