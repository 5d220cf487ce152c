// Resizing. Threads work out their own taps; for a gradient, a table says which resized pixels each source feeds.
#include "kernels/common/resize.h"

#include "kernels/cuda/array/move.cuh"
#include "kernels/cuda/image/pixels.cuh"

namespace runnel::device {

using namespace cuda;

namespace {

struct Pixel {
  int64_t image;
  int64_t row;
  int64_t column;
};

struct PixelGrid {
  explicit PixelGrid(const TensorView& images) : rows(images.dim(1)), columns(images.dim(2)) {}

  __device__ __forceinline__ Pixel operator[](uint64_t index) const {
    const auto column = static_cast<int64_t>(columns.split(index));
    const auto row = static_cast<int64_t>(rows.split(index));
    return {static_cast<int64_t>(index), row, column};
  }

  Divisor<uint64_t> rows;
  Divisor<uint64_t> columns;
};

__device__ __forceinline__ int64_t source_index(const Resizing& resizing, int64_t image, int64_t row, int64_t column) {
  return (image * resizing.rows.sources() + row) * resizing.columns.sources() + column;
}

struct NearestRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto index = static_cast<uint64_t>(i);
    const uint64_t offset = pixel_words.split(index);
    const Pixel pixel = grid[index];
    const int64_t source =
        source_index(resizing, pixel.image, resizing.rows.nearest(pixel.row), resizing.columns.nearest(pixel.column));
    return {input + (source * pixel_words.value() + offset) * word, output + i * word};
  }

  Resizing resizing;
  PixelGrid grid;
  Divisor<uint64_t> pixel_words;
  const char* input;
  char* output;
};

__global__ void interpolate_pixels(Resizing resizing, PixelGrid grid, ChannelQuads quads, int64_t items,
                                   const float* __restrict__ input, float* output) {
  for (int64_t i = first_item(); i < items; i += item_step()) {
    auto index = static_cast<uint64_t>(i);
    const Channels channels = quads.split(index);
    const Pixel pixel = grid[index];
    const Between y = resizing.rows.between(pixel.row);
    const Between x = resizing.columns.between(pixel.column);
    const auto at = [&](int64_t row, int64_t column) {
      return source_index(resizing, pixel.image, row, column) * quads.channels();
    };
    const int64_t corners[4] = {at(y.low, x.low), at(y.low, x.high), at(y.high, x.low), at(y.high, x.high)};
    channels.store(output + index * quads.channels(),
                   bilinear_sample(input, corners, channels, y.fraction, x.fraction));
  }
}

// The resized pixels [first, last) that may have a source among their taps.
struct Reach {
  int64_t first;
  int64_t last;
};

// The first pixel of which some tap, or every tap, is beyond `source`.
__device__ int64_t first_pixel_beyond(const ResizedAxis& axis, Filter filter, int64_t source, bool every_tap) {
  int64_t low = 0;
  for (int64_t high = axis.pixels(); low < high;) {
    const int64_t middle = (low + high) / 2;
    bool some = false;
    bool every = true;
    axis.for_each_tap(filter, middle, [&](int64_t tap, float /*weight*/) {
      some |= tap > source;
      every &= tap > source;
    });
    if (every_tap ? every : some) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

__global__ void find_reaches(ResizedAxis axis, Filter filter, Reach* reaches) {
  for (int64_t source = first_item(); source < axis.sources(); source += item_step()) {
    reaches[source] = {first_pixel_beyond(axis, filter, source - 1, false),
                       first_pixel_beyond(axis, filter, source, true)};
  }
}

const Reach* reaches_of(KernelContext& context, const ResizedAxis& axis, Filter filter) {
  auto* reaches = context.scratch<Reach>(axis.sources());
  launch(context, find_reaches, grid_for(axis.sources()), axis, filter, reaches);
  return reaches;
}

template <class T>
__global__ void sum_nearest_pixels(Resizing resizing, const Reach* rows, const Reach* columns, PixelGrid grid,
                                   Divisor<uint64_t> channels, int64_t count, const T* gradient, T* output) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    auto index = static_cast<uint64_t>(i);
    const uint64_t channel = channels.split(index);
    const Pixel pixel = grid[index];
    const Reach down = rows[pixel.row];
    const Reach across = columns[pixel.column];
    Wide<T> sum = 0;
#pragma unroll 1
    for (int64_t row = down.first; row < down.last; ++row) {
      const int64_t start = (pixel.image * resizing.rows.pixels() + row) * resizing.columns.pixels();
#pragma unroll 1
      for (int64_t column = across.first; column < across.last; ++column) {
        sum = add(sum, widen(gradient[(start + column) * channels.value() + channel]));
      }
    }
    output[i] = narrow<T>(sum);
  }
}

// Resizes the middle axis of [outer, length, inner], or with `reaches` carries a gradient back along it.
__global__ void weigh_along(ResizedAxis axis, Filter filter, const Reach* reaches, Divisor<uint64_t> new_length,
                            ChannelQuads inner, int64_t items, const float* __restrict__ input, float* output) {
  for (int64_t i = first_item(); i < items; i += item_step()) {
    auto outer = static_cast<uint64_t>(i);
    const Channels channels = inner.split(outer);
    float* const target = output + outer * inner.channels();
    const auto position = static_cast<int64_t>(new_length.split(outer));
    const float* const line = input + outer * (reaches ? axis.pixels() : axis.sources()) * inner.channels();
    const Reach pixels = reaches ? reaches[position] : Reach{position, position + 1};
    Quad sum{};
    for (int64_t pixel = pixels.first; pixel < pixels.last; ++pixel) {
      axis.for_each_tap(filter, pixel, [&](int64_t source, float weight) {
        if (reaches && source != position) return;
        add_weighted(sum, channels.load(line + (reaches ? pixel : source) * inner.channels()), weight);
      });
    }
    channels.store(target, canonical_quad(sum));
  }
}

void weigh_both_axes(KernelContext& context, const Resizing& resizing, Filter filter, bool goes_back,
                     const MutableTensorView& output) {
  const auto weigh = [&](const ResizedAxis& axis, int64_t outer, int64_t inner, const float* source, float* target) {
    const int64_t new_length = goes_back ? axis.sources() : axis.pixels();
    const ChannelQuads quads(inner, source, target);
    const int64_t items = quads.items(outer * new_length);
    launch(context, weigh_along, grid_for(items), axis, filter, goes_back ? reaches_of(context, axis, filter) : nullptr,
           Divisor<uint64_t>(new_length), quads, items, source, target);
  };
  const TensorView input = context.input(0);
  const int64_t row_size = input.dim(2) * input.dim(3);
  const int64_t new_rows = output.dim(0) * output.dim(1);
  float* blended = context.scratch<float>(checked_multiply(new_rows, row_size));
  weigh(resizing.rows, input.dim(0), row_size, as_floats(context, input), blended);
  write_through_floats(context, output,
                       [&](float* target) { weigh(resizing.columns, new_rows, input.dim(3), blended, target); });
}

}  // namespace

void pick_nearest(KernelContext& context, const Resizing& resizing, const MutableTensorView& output) {
  const TensorView input = context.input(0);
  const int64_t pixel_bytes = input.dim(3) * width_of(input);
  const int word = widest_word({pixel_bytes, address_of(input.raw()), address_of(output.raw())});
  const NearestRoute route{resizing, PixelGrid(output), Divisor<uint64_t>(pixel_bytes / word), input.data<char>(),
                           output.data<char>()};
  move_words(context, route, word, output.size() * width_of(output) / word);
}

void sum_nearest(KernelContext& context, const Resizing& resizing, const MutableTensorView& output) {
  const Reach* rows = reaches_of(context, resizing.rows, Filter::kNearest);
  const Reach* columns = reaches_of(context, resizing.columns, Filter::kNearest);
  dispatch(NearestGradientTypes{}, output.dtype(), [&]<class T>() {
    launch(context, sum_nearest_pixels<T>, grid_for(output.size()), resizing, rows, columns, PixelGrid(output),
           Divisor<uint64_t>(output.dim(3)), output.size(), context.input(0).data<T>(), output.data<T>());
  });
}

void interpolate(KernelContext& context, const Resizing& resizing, const MutableTensorView& output) {
  const float* input = as_floats(context, context.input(0));
  const ChannelQuads quads(output.dim(3), input, output.data<float>());
  const int64_t items = quads.items(output.size() / output.dim(3));
  launch(context, interpolate_pixels, grid_for(items), resizing, PixelGrid(output), quads, items, input,
         output.data<float>());
}

void weigh_taps(KernelContext& context, const Resizing& resizing, Filter filter, const MutableTensorView& output) {
  weigh_both_axes(context, resizing, filter, false, output);
}

void weigh_taps_back(KernelContext& context, const Resizing& resizing, Filter filter, const MutableTensorView& output) {
  weigh_both_axes(context, resizing, filter, true, output);
}

}  // namespace runnel::device
