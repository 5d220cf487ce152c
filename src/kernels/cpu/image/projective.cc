// Projective warps, with which Keras rotates, zooms and shifts images. A transform maps output points to input points.
#include "backend/kernel_table.h"
#include "geometry/image.h"
#include "kernels/common/resize.h"
#include "numerics/cast.h"
#include "numerics/lane.h"

namespace runnel::cpu {
namespace {

enum class Border : uint8_t { kConstant, kNearest, kReflect, kWrap };

Border border_named(std::string_view name) {
  if (name == "CONSTANT") return Border::kConstant;
  if (name == "NEAREST") return Border::kNearest;
  if (name == "REFLECT") return Border::kReflect;
  require(name == "WRAP", "there is no fill_mode '", name, "'");
  return Border::kWrap;
}

// The coordinate that stands for one which may be outside an axis of `length` pixels.
float fold(Border border, float coordinate, float length) {
  const float last = length - 1;
  if (border == Border::kConstant || (coordinate >= 0 && coordinate <= last)) return coordinate;
  if (border == Border::kReflect) {
    coordinate = numerics::fmod(coordinate, 2 * length);
    if (coordinate < 0) {
      coordinate = coordinate < -length ? coordinate + 2 * length : -coordinate - 1;
    } else if (coordinate >= length) {
      coordinate = 2 * length - coordinate - 1;
    }
  } else if (border == Border::kWrap && last > 0) {
    coordinate -= length * (numerics::trunc(coordinate / last) - (coordinate < 0 ? 1.0F : 0.0F));
  }
  return minimum(maximum(coordinate, 0.0F), last);
}

template <class T>
struct Image {
  const T* pixels;
  int64_t height;
  int64_t width;
  int64_t channels;
  T fill;

  // The coordinates are whole numbers, or not finite.
  T at(float y, float x, int64_t channel) const {
    const auto row = numerics::cast<int64_t>(y);
    const auto column = numerics::cast<int64_t>(x);
    const bool is_inside = y >= 0 && x >= 0 && row < height && column < width;
    return is_inside ? pixels[(row * width + column) * channels + channel] : fill;
  }

  T between(float y, float x, int64_t channel) const {
    const float top = numerics::floor(y);
    const float left = numerics::floor(x);
    const auto along = [&](float row) {
      return (left + 1 - x) * numerics::cast<float>(at(row, left, channel)) +
             (x - left) * numerics::cast<float>(at(row, left + 1, channel));
    };
    return numerics::cast<T>(canonical((top + 1 - y) * along(top) + (y - top) * along(top + 1)));
  }
};

template <class T>
class ProjectiveTransform {
 public:
  explicit ProjectiveTransform(const Attrs& attrs)
      : border_(border_named(attrs.get_string("fill_mode"))),
        interpolates_(attrs.get_string("interpolation") == "BILINEAR") {
    require(interpolates_ || attrs.get_string("interpolation") == "NEAREST",
            "interpolation must be NEAREST or BILINEAR");
  }

  void operator()(KernelContext& context) const {
    const TensorView images = context.input(0);
    const Dims shape = resized_shape(images.shape(), read_sizes(context.input(2), "output_shape"));
    const TensorView transforms = context.input(1).require_rank(2, "transforms");
    require(transforms.dim(1) == 8 && (transforms.dim(0) == 1 || transforms.dim(0) == shape[0]),
            "transforms must have shape [1,8] or [", shape[0], ",8], but has ", transforms.shape());
    const T fill = numerics::cast<T>(context.input_count() > 3 ? context.input(3).to_scalar<float>("fill_value") : 0);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;
    const int64_t row_size = shape[2] * shape[3];
    context.parallel_for(shape[0] * shape[1], 40 * row_size, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const int64_t number = row / shape[1];
        const Image<T> image{images.data<T>() + number * (images.size() / shape[0]), images.dim(1), images.dim(2),
                             shape[3], fill};
        warp_row(image, transforms.data<float>() + number % transforms.dim(0) * 8, static_cast<float>(row % shape[1]),
                 shape[2], output.data<T>() + row * row_size);
      }
    });
  }

 private:
  void warp_row(const Image<T>& image, const float* matrix, float row, int64_t width, T* output) const {
    for (int64_t pixel = 0; pixel < width; ++pixel) {
      const auto column = static_cast<float>(pixel);
      const float depth = matrix[6] * column + matrix[7] * row + 1;
      const auto source = [&](const float* terms, int64_t length) {
        return fold(border_, (terms[0] * column + terms[1] * row + terms[2]) / depth, static_cast<float>(length));
      };
      const float x = source(matrix, image.width);
      const float y = source(matrix + 3, image.height);
      for (int64_t channel = 0; channel < image.channels; ++channel) {
        *output++ = depth == 0      ? image.fill
                    : interpolates_ ? image.between(y, x, channel)
                                    : image.at(__builtin_roundf(y), __builtin_roundf(x), channel);
      }
    }
  }

  Border border_;
  bool interpolates_;
};

}  // namespace

void register_projective_kernels(KernelTable& table) {
  for (const char* op : {"ImageProjectiveTransformV2", "ImageProjectiveTransformV3"}) {
    table.add<ProjectiveTransform, Join<FloatTypes, IndexTypes, Types<uint8_t>>>(op).typed_by("dtype");
  }
}

}  // namespace runnel::cpu
