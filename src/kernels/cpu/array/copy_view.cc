// Copying between strided views. Axes that continue each other are merged; the two that matter most to the caches
// form a plane, which is cut into tiles; and the tiles of all planes are shared among the threads.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "kernels/common/copy_axes.h"
#include "kernels/cpu/array/movement.h"

namespace runnel::device {

using namespace cpu;

namespace {

constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kTransposedTileSide = 32;
// An inner loop that is shorter than this costs more to start than to run.
constexpr int64_t kShortLoop = 8;

// Transposes 4 by 4 words in the vector registers that every 64-bit CPU has; wider ones would wait for the caches.
void transpose_words(const char* source, int64_t source_step, char* target, int64_t target_step) {
  using Words = uint32_t __attribute__((vector_size(16)));
  const auto load = [&](int line) {
    Words words;
    std::memcpy(&words, source + line * source_step, sizeof words);
    return words;
  };
  const auto store = [&](int line, Words words) { std::memcpy(target + line * target_step, &words, sizeof words); };
  const auto low = [](Words a, Words b) { return Words{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Words a, Words b) { return Words{a[2], b[2], a[3], b[3]}; };
  const Words a = load(0), b = load(1), c = load(2), d = load(3);
  store(0, low(low(a, c), low(b, d)));
  store(1, high(low(a, c), low(b, d)));
  store(2, low(high(a, c), high(b, d)));
  store(3, high(high(a, c), high(b, d)));
}

void copy_lines(const RunCopier& run, CopyAxis rows, CopyAxis columns, const char* source, char* target) {
  if (columns.size < kShortLoop && rows.size > columns.size && run.bytes() < kCacheLineBytes) std::swap(rows, columns);
  for (int64_t row = 0; row < rows.size; ++row) {
    run.copy_each(columns.size, source + row * rows.from, columns.from, target + row * rows.to, columns.to);
  }
}

void copy_tile(const RunCopier& run, const CopyAxis rows, const CopyAxis columns, const char* source, char* target) {
  if (run.bytes() != 4 || rows.from != 4 || columns.to != 4) return copy_lines(run, rows, columns, source, target);
  const int64_t height = rows.size / 4 * 4;
  const int64_t width = columns.size / 4 * 4;
  for (int64_t row = 0; row < height; row += 4) {
    for (int64_t column = 0; column < width; column += 4) {
      transpose_words(source + row * 4 + column * columns.from, columns.from, target + row * rows.to + column * 4,
                      rows.to);
    }
  }
  if (width < columns.size) {
    copy_lines(run, {height, rows.from, rows.to}, {columns.size - width, columns.from, columns.to},
               source + width * columns.from, target + width * 4);
  }
  if (height < rows.size) {
    copy_lines(run, {rows.size - height, rows.from, rows.to}, columns, source + height * 4, target + height * rows.to);
  }
}

// Counts through the positions of some axes, keeping the matching offsets.
class Odometer {
 public:
  Odometer(const AxisList& axes, int64_t start) : axes_(axes) {
    for (int i = axes.count() - 1; i >= 0; --i) {
      digits_[i] = start % axes[i].size;
      start /= axes[i].size;
      move(i, digits_[i]);
    }
  }

  int64_t digit(int axis) const { return digits_[axis]; }
  int64_t from() const { return from_; }
  int64_t to() const { return to_; }

  void advance() {
    for (int i = axes_.count() - 1; i >= 0; --i) {
      if (++digits_[i] < axes_[i].size) return move(i, 1);
      digits_[i] = 0;
      move(i, 1 - axes_[i].size);
    }
  }

 private:
  void move(int axis, int64_t steps) {
    from_ += steps * axes_[axis].from;
    to_ += steps * axes_[axis].to;
  }

  const AxisList& axes_;
  int64_t digits_[AxisList::kMaxAxes];
  int64_t from_ = 0;
  int64_t to_ = 0;
};

CopyAxis tiles_along(const CopyAxis& axis, int64_t length) {
  return {ceil_div(axis.size, length), axis.from * length, axis.to * length};
}

CopyAxis tile_of(const CopyAxis& axis, int64_t length, int64_t index) {
  return {std::min(length, axis.size - index * length), axis.from, axis.to};
}

}  // namespace

void copy_view(KernelContext& context, DType dtype, const void* source, const View& from, void* target,
               const View& to) {
  for (const int64_t size : from.sizes) {
    if (size == 0) return;
  }
  const auto width = static_cast<int64_t>(element_size(dtype));
  const char* const origin = static_cast<const char*>(source) + from.offset * width;
  char* const destination = static_cast<char*>(target) + to.offset * width;

  AxisList axes(from, to, width);
  const bool ends_in_run =
      axes.last().from == width && axes.last().to == width && axes.last().size * width <= kTileBytes;
  const RunCopier run(dtype, ends_in_run ? axes.take_last().size : 1);
  const CopyAxis columns = axes.take_last();
  const int crossing = run.bytes() < kCacheLineBytes ? axes.densest_in_source(std::abs(columns.from)) : -1;
  const CopyAxis rows = crossing < 0 ? axes.take_last() : axes.take(crossing);
  if (axes.count() == 0 && rows.size * columns.size * run.bytes() <= kTileBytes) {
    return copy_tile(run, rows, columns, origin, destination);
  }

  // Where the two sides are dense along different axes, a square tile uses all of every cache line that it touches.
  const int64_t area = crossing < 0 ? kTileBytes / run.bytes() : kTransposedTileSide * kTransposedTileSide;
  const int64_t widest = crossing < 0 ? area : area / std::min(rows.size, kTransposedTileSide);
  const int64_t tile_width = std::min(columns.size, widest);
  const int64_t tile_height = std::min(rows.size, area / tile_width);
  axes.push(tiles_along(rows, tile_height));
  axes.push(tiles_along(columns, tile_width));

  int64_t tiles = 1;
  for (int i = 0; i < axes.count(); ++i) tiles *= axes[i].size;
  const bool is_streamed = columns.to == run.bytes() && (columns.from == run.bytes() || columns.from == 0);
  const int64_t line_cost = is_streamed ? copy_cost(tile_width * run.bytes()) : tile_width * copy_cost(run.bytes());
  context.parallel_for(tiles, tile_height * line_cost, [&](int64_t first, int64_t last) {
    Odometer tile(axes, first);
    for (int64_t i = first; i < last; ++i, tile.advance()) {
      copy_tile(run, tile_of(rows, tile_height, tile.digit(axes.count() - 2)),
                tile_of(columns, tile_width, tile.digit(axes.count() - 1)), origin + tile.from(),
                destination + tile.to());
    }
  });
}

}  // namespace runnel::device
