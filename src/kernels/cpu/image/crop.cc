#include "kernels/common/crop.h"

#include <cstring>

#include "kernels/cpu/image/sampling.h"
#include "kernels/cpu/reduce/staging.h"

namespace runnel::device {

using namespace cpu;

namespace {

constexpr int64_t kChannelsPerTask = 16;

// The samples of one box along one axis that are inside the image.
struct AxisSamples {
  AxisSamples(const CroppedAxis& axis, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      if (!axis.is_inside(i)) continue;
      if (inside.empty()) first = i;
      inside.push_back(axis.between(i));
    }
  }

  int64_t first = 0;
  std::vector<Between> inside;
};

// Calls visit(sample, row, column) on each pixel of a box's crop that lies inside the image.
template <class Visit>
void for_each_sample(const Crops& crops, int64_t box, const Visit& visit) {
  const AxisSamples rows(crops.down(box), crops.rows);
  const AxisSamples columns(crops.across(box), crops.columns);
  int64_t row = rows.first;
  for (const Between& y : rows.inside) {
    int64_t column = columns.first;
    for (const Between& x : columns.inside) {
      visit(crops.sample(box, row, column, y, x), row, column);
      ++column;
    }
    ++row;
  }
}

void crop_box(const Crops& crops, int64_t box, const TensorView& images, float outside, float* output) {
  const AxisSamples rows(crops.down(box), crops.rows);
  const AxisSamples columns(crops.across(box), crops.columns);
  float* target = output + box * crops.crop_size();
  if (std::ssize(rows.inside) < crops.rows || std::ssize(columns.inside) < crops.columns) {
    for (int64_t i = 0; i < crops.crop_size(); ++i) target[i] = outside;
  }
  if (rows.inside.empty() || columns.inside.empty()) return;
  if (crops.takes_nearest) {  // interpolating would turn an infinite pixel into NaN
    return for_each_sample(crops, box, [&](const CropSample& sample, int64_t /*row*/, int64_t /*column*/) {
      load_floats(images, sample.corners[0], crops.channels, output + sample.offset);
    });
  }
  RowInterpolator interpolator(images, columns.inside);
  int64_t pixel = rows.first * crops.columns + columns.first;
  for (const Between& y : rows.inside) {
    interpolator.sample(crops.box_images[box], y, target + pixel * crops.channels);
    pixel += crops.columns;
  }
}

// For channels [begin, end).
void add_box(const Crops& crops, int64_t box, const float* gradient, int64_t begin, int64_t end, float* sums) {
  for_each_sample(crops, box, [&](const CropSample& sample, int64_t /*row*/, int64_t /*column*/) {
    for (int corner = 0; corner < (crops.takes_nearest ? 1 : 4); ++corner) {
      float* target = sums + sample.corners[corner];
      const float weight = sample.weight(corner);
      for (int64_t i = begin; i < end; ++i) target[i] += weight * gradient[sample.offset + i];
    }
  });
}

}  // namespace

void check_boxes(KernelContext& /*context*/, const Crops& crops) {
  for (int64_t box = 0; box < crops.count; ++box) {
    if (!crops.is_in_an_image(box)) fail(Code::kInvalidArgument, bad_box_image(crops.box_images[box], crops.images));
  }
  for (int64_t edge = 0; edge < 4 * crops.count; ++edge) {
    if (!crops.is_finite(edge)) fail(Code::kInvalidArgument, bad_box_edge(crops.edges[edge]));
  }
}

void crop(KernelContext& context, const Crops& crops, const TensorView& images, float outside, float* output) {
  context.parallel_for(crops.count, 4 * crops.crop_size(), [&](int64_t first, int64_t last) {
    for (int64_t box = first; box < last; ++box) crop_box(crops, box, images, outside, output);
  });
}

// A task owns some channels of one image.
void crop_gradient_of_images(KernelContext& context, const Crops& crops, const float* gradient,
                             const MutableTensorView& output) {
  float* sums = output.dtype() == DType::kFloat ? output.data<float>() : context.scratch<float>(output.size());
  std::memset(sums, 0, output.size() * sizeof(float));
  const int64_t bands = ceil_div(crops.channels, kChannelsPerTask);
  const int64_t tasks = crops.images * bands;
  context.parallel_for(tasks, 8 * context.input(0).size() / tasks, [&](int64_t first, int64_t last) {
    for (int64_t box = 0; box < crops.count; ++box) {
      const int64_t image_start = crops.box_images[box] * bands;
      const int64_t begin = maximum<int64_t>(first - image_start, 0) * kChannelsPerTask;
      const int64_t end = minimum((last - image_start) * kChannelsPerTask, crops.channels);
      if (begin < end) add_box(crops, box, gradient, begin, end, sums);
    }
  });
  for (int64_t i = 0; i < output.size(); ++i) sums[i] = canonical(sums[i]);
  if (sums != output.raw()) store_floats(context, sums, output);
}

void crop_gradient_of_boxes(KernelContext& context, const Crops& crops, const float* gradient, const TensorView& images,
                            float* output) {
  const float* pixels = staged_input<float>(context, images);
  context.parallel_for(crops.count, 10 * crops.crop_size(), [&](int64_t first, int64_t last) {
    for (int64_t box = first; box < last; ++box) {
      float sums[4] = {};
      for_each_sample(crops, box, [&](const CropSample& sample, int64_t row, int64_t column) {
        crops.add_to_edges(crops.slopes(sample, pixels, gradient), row, column, sums);
      });
      for (int edge = 0; edge < 4; ++edge) output[4 * box + edge] = canonical(sums[edge]);
    }
  });
}

}  // namespace runnel::device
