#include "kernels/common/join.h"

#include <algorithm>

#include "kernels/cpu/array/movement.h"

namespace runnel::device {

using namespace cpu;

// Goes tile by tile through the whole, so that each of its cache lines is fetched once.
void move_bands(KernelContext& context, MoveKind kind, const TensorView& whole, std::span<const Band> bands) {
  const auto width = static_cast<int64_t>(element_size(whole.dtype()));
  const int64_t columns = bands.back().end;
  const int64_t rows = whole.size() / columns;
  const int64_t tile_width = std::min(columns, kTileBytes / width);
  const int64_t tile_height = std::min(rows, kTileBytes / width / tile_width);
  const int64_t tiles_across = ceil_div(columns, tile_width);
  const auto move_tile = [&](int64_t top, int64_t left) {
    const int64_t height = std::min(tile_height, rows - top);
    const int64_t right = std::min(left + tile_width, columns);
    auto band = std::partition_point(bands.begin(), bands.end(), [&](const Band& b) { return b.end <= left; });
    for (; band != bands.end() && band->begin < right; ++band) {
      const int64_t begin = std::max(left, band->begin);
      const RunCopier run(whole.dtype(), std::min(right, band->end) - begin);
      const int64_t band_step = (band->end - band->begin) * width;
      char* in_band = band->data + top * band_step + (begin - band->begin) * width;
      char* in_whole = const_cast<char*>(whole.data<char>()) + (top * columns + begin) * width;
      if (kind == MoveKind::kJoin) {
        run.copy_each(height, in_band, band_step, in_whole, columns * width);
      } else {
        run.copy_each(height, in_whole, columns * width, in_band, band_step);
      }
    }
  };
  const int64_t tiles = ceil_div(rows, tile_height) * tiles_across;
  context.parallel_for(tiles, copy_cost(tile_width * tile_height * width), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) move_tile(i / tiles_across * tile_height, i % tiles_across * tile_width);
  });
}

}  // namespace runnel::device
