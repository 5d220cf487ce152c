// Conversions between colour spaces, and contrast.
#include "backend/kernel_table.h"
#include "geometry/reduction.h"
#include "kernels/cpu/reduce/reducer.h"
#include "kernels/cpu/reduce/staging.h"
#include "numerics/lane.h"

namespace runnel::cpu {
namespace {

template <class Real>
struct Pixel {
  Real channels[3];
};

template <class Real>
Pixel<Real> rgb_to_hsv(Pixel<Real> pixel) {
  const auto [red, green, blue] = pixel.channels;
  const Real value = maximum(red, maximum(green, blue));
  const Real range = value - minimum(red, minimum(green, blue));
  Real sixths = 0;
  if (range > 0) {
    sixths = red == value     ? (green - blue) / range
             : green == value ? (blue - red) / range + 2
                              : (red - green) / range + 4;
  }
  return {{(sixths < 0 ? sixths + 6 : sixths) / 6, value > 0 ? range / value : 0, value}};
}

template <class Real>
Pixel<Real> hsv_to_rgb(Pixel<Real> pixel) {
  const Real sixths = pixel.channels[0] * 6;
  const Real saturation = pixel.channels[1];
  const auto level = [&](Real ramp) {
    return (1 - saturation + saturation * minimum<Real>(maximum<Real>(ramp, 0), 1)) * pixel.channels[2];
  };
  return {{level(numerics::abs(sixths - 3) - 1), level(2 - numerics::abs(sixths - 2)),
           level(2 - numerics::abs(sixths - 4))}};
}

template <class Real, class Convert>
void map_pixels(KernelContext& context, Convert convert) {
  const Dims shape = context.input(0).require_rank_at_least(1, "the images").shape();
  require(shape.back() == 3, "the images must have 3 channels, but have shape ", shape);
  const Real* input = staged_input<Real>(context, context.input(0));
  const StagedOutput<Real> output(context, 0, shape);
  context.parallel_for(output.size() / 3, 20, [&](int64_t first, int64_t last) {
    for (int64_t i = 3 * first; i < 3 * last; i += 3) {
      const Pixel<Real> pixel = convert({{input[i], input[i + 1], input[i + 2]}});
      for (int channel = 0; channel < 3; ++channel) output.data()[i + channel] = canonical(pixel.channels[channel]);
    }
  });
  output.commit();
}

template <class Real, Pixel<Real> (*kConvert)(Pixel<Real>)>
struct ConvertColours {
  void operator()(KernelContext& context) const {
    map_pixels<Real>(context, [](Pixel<Real> pixel) { return kConvert(pixel); });
  }
};

template <class T>
using RgbToHsv = ConvertColours<Wide<T>, rgb_to_hsv<Wide<T>>>;
template <class T>
using HsvToRgb = ConvertColours<Wide<T>, hsv_to_rgb<Wide<T>>>;

// Keeps each pixel's lowest and highest channel, so it also serves images that are not in [0, 1].
struct AdjustHue {
  void operator()(KernelContext& context) const {
    const float delta = context.input(1).to_scalar<float>("delta");
    map_pixels<float>(context, [delta](Pixel<float> pixel) {
      const float lowest = minimum(pixel.channels[0], minimum(pixel.channels[1], pixel.channels[2]));
      const Pixel<float> hsv = rgb_to_hsv(pixel);
      const float hue = hsv.channels[0] + delta;
      pixel = hsv_to_rgb<float>({{hue - numerics::floor(hue), 1, hsv.channels[2] - lowest}});
      for (float& channel : pixel.channels) channel += lowest;
      return pixel;
    });
  }
};

struct AdjustSaturation {
  void operator()(KernelContext& context) const {
    const float scale = context.input(1).to_scalar<float>("scale");
    map_pixels<float>(context, [scale](Pixel<float> pixel) {
      Pixel<float> hsv = rgb_to_hsv(pixel);
      hsv.channels[1] = minimum(maximum(hsv.channels[1] * scale, 0.0F), 1.0F);
      return hsv_to_rgb(hsv);
    });
  }
};

// Scales each channel's distance from its mean over the image.
class AdjustContrast {
 public:
  void operator()(KernelContext& context) const {
    const Dims shape = context.input(0).require_rank_at_least(3, "the images").shape();
    const float factor = context.input(1).to_scalar<float>("contrast_factor");
    const StagedOutput<float> output(context, 0, shape);
    if (output.size() == 0) return;
    const float* input = staged_input<float>(context, context.input(0));
    const AxisSplit images = split_around(shape, shape.size() - 3, shape.size() - 1);
    const int64_t channels = images.inner;
    float* means = context.scratch<float>(images.outer * channels);
    reduce(context, mean_, input, {images.outer, images.length, channels}, {0, 1, 0}, means);
    const int64_t row_size = shape[shape.size() - 2] * channels;
    context.parallel_for(output.size() / row_size, 2 * row_size, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const float* mean = means + row / shape[shape.size() - 3] * channels;
        for (int64_t i = row * row_size; i < (row + 1) * row_size; i += channels) {
          for (int64_t c = 0; c < channels; ++c)
            output.data()[i + c] = canonical((input[i + c] - mean[c]) * factor + mean[c]);
        }
      }
    });
    output.commit();
  }

 private:
  Reducer mean_ = make_reducer(Statistic::kMean, DType::kFloat);
};

}  // namespace

void register_colour_kernels(KernelTable& table) {
  table.add<RgbToHsv, FloatTypes>("RGBToHSV");
  table.add<HsvToRgb, FloatTypes>("HSVToRGB");
  table.add_untyped<AdjustContrast>("AdjustContrastv2").types(DType::kHalf | DType::kFloat);
  table.add_untyped<AdjustHue>("AdjustHue").types(DType::kHalf | DType::kFloat);
  table.add_untyped<AdjustSaturation>("AdjustSaturation").types(DType::kHalf | DType::kFloat);
}

}  // namespace runnel::cpu
