// CropAndResize and its two gradients.
#include <cstring>

#include "backend/kernel_table.h"
#include "geometry/image.h"
#include "kernels/cpu/image/sampling.h"
#include "kernels/cpu/reduce/staging.h"
#include "numerics/lane.h"

namespace runnel::cpu {
namespace {

using PixelTypes = Join<SignedTypes, Types<uint8_t, uint16_t, Half, float, double>>;

// The samples of one box along one axis. They move steadily, so those inside the image are consecutive.
struct AxisSamples {
  AxisSamples(float begin, float end, int64_t length, int64_t count, bool takes_nearest) {
    const auto extent = static_cast<float>(length - 1);
    const float step = count > 1 ? (end - begin) * extent / static_cast<float>(count - 1) : 0;
    for (int64_t i = 0; i < count; ++i) {
      const float coordinate =
          count > 1 ? begin * extent + static_cast<float>(i) * step : 0.5F * (begin + end) * extent;
      if (!(coordinate >= 0 && coordinate <= extent)) continue;
      if (inside.empty()) first = i;
      inside.push_back(pixels_around(takes_nearest ? __builtin_roundf(coordinate) : coordinate, length));
    }
  }

  int64_t first = 0;
  std::vector<Between> inside;
};

struct Crop {
  int64_t image;
  AxisSamples rows;
  AxisSamples columns;
};

// The boxes of one call, checked against the images.
class Crops {
 public:
  // Inputs `boxes_input` and the next are the boxes and their images' indices.
  Crops(KernelContext& context, int boxes_input, const Dims& images, const Dims& size, bool takes_nearest)
      : boxes_(context.input(boxes_input)),
        box_images_(context.input(boxes_input + 1)),
        images_(images),
        shape_(cropped_shape(images, boxes_.shape(), box_images_.shape(), size)),
        takes_nearest_(takes_nearest) {
    for (const int32_t image : box_images_.values<int32_t>()) {
      require(image >= 0 && image < images[0], "a box is in image ", image, ", but there are ", images[0]);
    }
    for (const float edge : boxes_.values<float>()) {
      require(numerics::abs(edge) < infinity<float>(), "a box has the coordinate ", edge);
    }
  }

  static Crops of_gradient(KernelContext& context, int boxes_input, const Dims& images, bool takes_nearest) {
    const Dims gradient = context.input(0).require_rank(4, "the gradient").shape();
    Crops crops(context, boxes_input, images, gradient.slice(1, 3), takes_nearest);
    require(gradient == crops.shape_, "the gradient has shape ", gradient, ", but the crops have ", crops.shape_);
    return crops;
  }

  const Dims& shape() const { return shape_; }
  int64_t count() const { return shape_[0]; }
  int64_t crop_size() const { return shape_[1] * shape_[2] * shape_[3]; }
  int64_t image_of(int64_t box) const { return box_images_.data<int32_t>()[box]; }

  Crop operator[](int64_t box) const {
    const float* edges = boxes_.data<float>() + 4 * box;
    return {image_of(box),
            {edges[0], edges[2], images_[1], shape_[1], takes_nearest_},
            {edges[1], edges[3], images_[2], shape_[2], takes_nearest_}};
  }

  // Calls visit(sample) on each pixel of a box's crop that lies inside the image.
  struct Sample {
    int64_t row;
    int64_t column;
    int64_t offset;      // of its first channel among the crops
    int64_t corners[4];  // the same among the images: top left, top right, bottom left, bottom right
    float down;
    float right;
  };
  template <class Visit>
  void for_each_sample(int64_t box, const Visit& visit) const {
    const Crop crop = (*this)[box];
    const auto pixel = [&](int64_t y, int64_t x) {
      return ((crop.image * images_[1] + y) * images_[2] + x) * images_[3];
    };
    int64_t row = crop.rows.first;
    for (const Between& y : crop.rows.inside) {
      int64_t column = crop.columns.first;
      for (const Between& x : crop.columns.inside) {
        visit(Sample{row,
                     column,
                     ((box * shape_[1] + row) * shape_[2] + column) * shape_[3],
                     {pixel(y.low, x.low), pixel(y.low, x.high), pixel(y.high, x.low), pixel(y.high, x.high)},
                     y.fraction,
                     x.fraction});
        ++column;
      }
      ++row;
    }
  }

 private:
  TensorView boxes_;
  TensorView box_images_;
  Dims images_;
  Dims shape_;
  bool takes_nearest_;
};

class CropAndResize {
 public:
  explicit CropAndResize(const Attrs& attrs)
      : takes_nearest_(attrs.get_string("method") == "nearest"), outside_(attrs.get_float("extrapolation_value")) {}

  void operator()(KernelContext& context) const {
    const TensorView images = context.input(0);
    const Crops crops(context, 1, images.shape(), read_sizes(context.input(3), "crop_size"), takes_nearest_);
    const MutableTensorView output = context.allocate_output(0, crops.shape());
    if (output.size() == 0) return;
    context.parallel_for(crops.count(), 4 * crops.crop_size(), [&](int64_t first, int64_t last) {
      for (int64_t box = first; box < last; ++box) {
        fill_crop(images, crops[box], crops.shape(), output.data<float>() + box * crops.crop_size());
      }
    });
  }

 private:
  void fill_crop(const TensorView& images, const Crop& crop, const Dims& shape, float* output) const {
    const int64_t channels = shape[3];
    const int64_t row_size = shape[2] * channels;
    if (std::ssize(crop.rows.inside) < shape[1] || std::ssize(crop.columns.inside) < shape[2]) {
      for (int64_t i = 0; i < shape[1] * row_size; ++i) output[i] = outside_;
    }
    if (crop.rows.inside.empty() || crop.columns.inside.empty()) return;
    RowInterpolator interpolator(images, crop.columns.inside);
    int64_t offset = crop.rows.first * row_size + crop.columns.first * channels;
    for (const Between& rows : crop.rows.inside) {
      if (takes_nearest_) {
        copy_nearest(images, crop, rows.low, output + offset);
      } else {
        interpolator.sample(crop.image, rows, output + offset);
      }
      offset += row_size;
    }
  }

  // Interpolating would turn an infinite pixel into NaN.
  static void copy_nearest(const TensorView& images, const Crop& crop, int64_t row, float* output) {
    const int64_t channels = images.dim(3);
    for (const Between& column : crop.columns.inside) {
      load_floats(images, ((crop.image * images.dim(1) + row) * images.dim(2) + column.low) * channels, channels,
                  output);
      output += channels;
    }
  }

  bool takes_nearest_;
  float outside_;
};

// A task owns some channels of one image, and adds its boxes in their order.
class CropGradientOfImages {
 public:
  explicit CropGradientOfImages(const Attrs& attrs) : takes_nearest_(attrs.get_string("method") == "nearest") {}

  void operator()(KernelContext& context) const {
    const Dims shape = read_sizes(context.input(3), "image_size");
    const Crops crops = Crops::of_gradient(context, 1, shape, takes_nearest_);
    const StagedOutput<float> output(context, 0, shape);
    if (output.size() == 0) return;
    float* sums = output.data();
    std::memset(sums, 0, output.size() * sizeof(float));
    const int64_t bands = ceil_div(shape[3], kChannelsPerTask);
    const int64_t tasks = shape[0] * bands;
    context.parallel_for(tasks, 8 * context.input(0).size() / tasks, [&](int64_t first, int64_t last) {
      for (int64_t box = 0; box < crops.count(); ++box) {
        const int64_t image_start = crops.image_of(box) * bands;
        const int64_t begin = maximum<int64_t>(first - image_start, 0) * kChannelsPerTask;
        const int64_t end = minimum((last - image_start) * kChannelsPerTask, shape[3]);
        if (begin < end) add_box(crops, box, context.input(0).data<float>(), begin, end, sums);
      }
    });
    for (int64_t i = 0; i < output.size(); ++i) sums[i] = canonical(sums[i]);
    output.commit();
  }

 private:
  static constexpr int64_t kChannelsPerTask = 16;

  void add_box(const Crops& crops, int64_t box, const float* gradient, int64_t begin, int64_t end, float* sums) const {
    crops.for_each_sample(box, [&](const Crops::Sample& sample) {
      const float up = 1 - sample.down;
      const float left = 1 - sample.right;
      const float weights[4] = {up * left, up * sample.right, sample.down * left, sample.down * sample.right};
      for (int corner = 0; corner < (takes_nearest_ ? 1 : 4); ++corner) {
        float* target = sums + sample.corners[corner];
        for (int64_t i = begin; i < end; ++i) target[i] += weights[corner] * gradient[sample.offset + i];
      }
    });
  }

  bool takes_nearest_;
};

// Adds to the gradients of a box's two edges on one axis, between which sample `index` of `count` lies.
void add_to_edges(float gradient, int64_t index, int64_t count, int64_t length, float& begin, float& end) {
  const float share = count > 1 ? static_cast<float>(index) / static_cast<float>(count - 1) : 0.5F;
  const float in_pixels = gradient * static_cast<float>(length - 1);
  begin += in_pixels * (1 - share);
  end += in_pixels * share;
}

struct CropGradientOfBoxes {
  void operator()(KernelContext& context) const {
    const Dims images = context.input(1).shape();
    const Crops crops = Crops::of_gradient(context, 2, images, false);
    const float* gradient = context.input(0).data<float>();
    const float* pixels = staged_input<float>(context, context.input(1));
    float* output = context.allocate_output(0, {crops.count(), 4}).data<float>();
    context.parallel_for(crops.count(), 10 * crops.crop_size(), [&](int64_t first, int64_t last) {
      for (int64_t box = first; box < last; ++box) {
        float edges[4] = {};
        const auto add_sample = [&](const Crops::Sample& sample) {
          float downwards = 0;
          float rightwards = 0;
          for (int64_t i = 0; i < images[3]; ++i) {
            const auto rise = [&](int from, int to) {
              return pixels[sample.corners[to] + i] - pixels[sample.corners[from] + i];
            };
            downwards += gradient[sample.offset + i] * ((1 - sample.right) * rise(0, 2) + sample.right * rise(1, 3));
            rightwards += gradient[sample.offset + i] * ((1 - sample.down) * rise(0, 1) + sample.down * rise(2, 3));
          }
          add_to_edges(downwards, sample.row, crops.shape()[1], images[1], edges[0], edges[2]);
          add_to_edges(rightwards, sample.column, crops.shape()[2], images[2], edges[1], edges[3]);
        };
        if (images[3] > 0) crops.for_each_sample(box, add_sample);
        for (int edge = 0; edge < 4; ++edge) output[4 * box + edge] = canonical(edges[edge]);
      }
    });
  }
};

}  // namespace

void register_crop_and_resize_kernels(KernelTable& table) {
  table.add_untyped<CropAndResize>("CropAndResize").types(PixelTypes::kSet).host_inputs({3});
  table.add_untyped<CropGradientOfImages>("CropAndResizeGradImage")
      .types(Types<Half, float, double>::kSet)
      .host_inputs({3});
  table.add_untyped<CropGradientOfBoxes>("CropAndResizeGradBoxes").types(PixelTypes::kSet);
}

}  // namespace runnel::cpu
