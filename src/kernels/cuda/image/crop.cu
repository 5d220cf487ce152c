// CropAndResize and its gradients, which gather so that they add in the CPU's order.
#include "kernels/common/crop.h"

#include "kernels/cuda/device/errors.h"
#include "kernels/cuda/image/pixels.cuh"

namespace runnel::device {

using namespace cuda;

namespace {

// Edges are reported after all images, with their bits.
__global__ void check_each_box(Crops crops, ErrorSite site) {
  for (int64_t box = first_item(); box < crops.count; box += item_step()) {
    if (!crops.is_in_an_image(box)) site.report(box, crops.box_images[box]);
    for (int64_t edge = 4 * box; edge < 4 * box + 4; ++edge) {
      if (!crops.is_finite(edge)) site.report(crops.count + edge, bits_as<uint32_t>(crops.edges[edge]));
    }
  }
}

// Numbers the pixels of all crops.
struct CropPixels {
  explicit CropPixels(const Crops& crops) : crops(crops), rows(crops.rows), columns(crops.columns) {}

  // False if the pixel is outside its image, or its box in none.
  __device__ __forceinline__ bool find(uint64_t index, CropSample& sample) const {
    const auto column = static_cast<int64_t>(columns.split(index));
    const auto row = static_cast<int64_t>(rows.split(index));
    const auto box = static_cast<int64_t>(index);
    const CroppedAxis down = crops.down(box);
    const CroppedAxis across = crops.across(box);
    if (!crops.is_in_an_image(box) || !down.is_inside(row) || !across.is_inside(column)) return false;
    sample = crops.sample(box, row, column, down.between(row), across.between(column));
    return true;
  }

  Crops crops;
  Divisor<uint64_t> rows;
  Divisor<uint64_t> columns;
};

__global__ void sample_crops(CropPixels pixels, ChannelQuads quads, int64_t items, const float* __restrict__ images,
                             float outside, float* output) {
  for (int64_t i = first_item(); i < items; i += item_step()) {
    auto index = static_cast<uint64_t>(i);
    const Channels channels = quads.split(index);
    Quad quad = repeated_pack<kQuadSize>(outside);
    if (CropSample sample; pixels.find(index, sample)) {
      quad = pixels.crops.takes_nearest ? channels.load(images + sample.corners[0])
                                        : bilinear_sample(images, sample.corners, channels, sample.down, sample.right);
    }
    channels.store(output + index * quads.channels(), quad);
  }
}

// Calls visit(sample, between) for the samples that lie beside a pixel.
template <class Visit>
__device__ __forceinline__ void for_samples_at(const CroppedAxis& axis, int64_t count, int64_t pixel,
                                               const Visit& visit) {
#pragma unroll 1
  for (int64_t sample = 0; sample < count; ++sample) {
    if (!axis.is_inside(sample)) continue;
    const Between between = axis.between(sample);
    if (between.low == pixel || between.high == pixel) visit(sample, between);
  }
}

__global__ void gather_from_crops(Crops crops, Divisor<uint64_t> height, Divisor<uint64_t> width, ChannelQuads quads,
                                  int64_t items, const float* __restrict__ gradient, float* output) {
  for (int64_t i = first_item(); i < items; i += item_step()) {
    auto image = static_cast<uint64_t>(i);
    const Channels channels = quads.split(image);
    const auto offset = static_cast<int64_t>(image) * crops.channels;
    const auto pixel_column = static_cast<int64_t>(width.split(image));
    const auto pixel_row = static_cast<int64_t>(height.split(image));
    Quad sum{};
    for (int64_t box = 0; box < crops.count; ++box) {
      if (crops.box_images[box] != static_cast<int64_t>(image)) continue;
      for_samples_at(crops.down(box), crops.rows, pixel_row, [&](int64_t row, const Between& y) {
        for_samples_at(crops.across(box), crops.columns, pixel_column, [&](int64_t column, const Between& x) {
          const CropSample sample = crops.sample(box, row, column, y, x);
          const Quad term = channels.load(gradient + sample.offset);
#pragma unroll
          for (int corner = 0; corner < 4; ++corner) {
            if (sample.corners[corner] != offset || (crops.takes_nearest && corner > 0)) continue;
            add_weighted(sum, term, sample.weight(corner));
          }
        });
      });
    }
    channels.store(output + offset, canonical_quad(sum));
  }
}

// A sample outside the image gets zeros, which change no sum.
__global__ void find_slopes(CropPixels pixels, int64_t count, const float* images, const float* gradient,
                            CropSlopes* slopes) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    CropSample sample;
    slopes[i] = pixels.find(i, sample) ? pixels.crops.slopes(sample, images, gradient) : CropSlopes();
  }
}

__global__ void sum_slopes(Crops crops, const CropSlopes* slopes, float* output) {
  for (int64_t box = first_item(); box < crops.count; box += item_step()) {
    float sums[4] = {};
    for (int64_t row = 0; row < crops.rows; ++row) {
#pragma unroll 1
      for (int64_t column = 0; column < crops.columns; ++column) {
        crops.add_to_edges(slopes[(box * crops.rows + row) * crops.columns + column], row, column, sums);
      }
    }
    for (int edge = 0; edge < 4; ++edge) output[4 * box + edge] = canonical(sums[edge]);
  }
}

int64_t sample_count(const Crops& crops) { return crops.count * crops.rows * crops.columns; }

}  // namespace

void check_boxes(KernelContext& context, const Crops& crops) {
  if (crops.count == 0) return;
  const ErrorSite site =
      error_site(context, [count = crops.count, images = crops.images](int64_t position, int64_t value) {
        return position < count ? bad_box_image(value, images)
                                : bad_box_edge(bits_as<float>(static_cast<uint32_t>(value)));
      });
  launch(context, check_each_box, grid_for(crops.count), crops, site);
}

void crop(KernelContext& context, const Crops& crops, const TensorView& images, float outside, float* output) {
  const float* floats = as_floats(context, images);
  const ChannelQuads quads(crops.channels, floats, output);
  const int64_t items = quads.items(sample_count(crops));
  launch(context, sample_crops, grid_for(items), CropPixels(crops), quads, items, floats, outside, output);
}

void crop_gradient_of_images(KernelContext& context, const Crops& crops, const float* gradient,
                             const MutableTensorView& output) {
  write_through_floats(context, output, [&](float* sums) {
    const ChannelQuads quads(crops.channels, gradient, sums);
    const int64_t items = quads.items(output.size() / crops.channels);
    launch(context, gather_from_crops, grid_for(items), crops, Divisor<uint64_t>(crops.height),
           Divisor<uint64_t>(crops.width), quads, items, gradient, sums);
  });
}

void crop_gradient_of_boxes(KernelContext& context, const Crops& crops, const float* gradient, const TensorView& images,
                            float* output) {
  const int64_t count = sample_count(crops);
  auto* slopes = context.scratch<CropSlopes>(count);
  launch(context, find_slopes, grid_for(count), CropPixels(crops), count, as_floats(context, images), gradient, slopes);
  launch(context, sum_slopes, grid_for(crops.count), crops, slopes, output);
}

}  // namespace runnel::device
