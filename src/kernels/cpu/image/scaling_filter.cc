#include "kernels/cpu/image/scaling_filter.h"

#include <limits>
#include <numbers>

#include "numerics/functions.h"

namespace runnel::cpu {
namespace {

float lanczos(float distance, float radius) {
  if (distance > radius) return 0;
  if (distance <= 1e-3F) return 1;
  const float angle = std::numbers::pi_v<float> * distance;
  return radius * numerics::sin(angle) * numerics::sin(angle / radius) / (angle * angle);
}

// With a standard deviation of half a pixel.
float gaussian(float distance, float radius) { return distance < radius ? numerics::exp(-2 * distance * distance) : 0; }

float box(float distance, float radius) { return distance < radius / 2 ? 1 : distance == radius / 2 ? 0.5F : 0; }

float triangle(float distance, float radius) { return maximum(radius - distance, 0.0F); }

float keys_cubic(float distance, float radius) { return distance < radius ? cubic_weight(-0.5, distance) : 0; }

float mitchell_cubic(float distance, float radius) {
  if (distance >= radius) return 0;
  if (distance >= 1) return (((36 - 7 * distance) * distance - 60) * distance + 32) / 18;
  return ((21 * distance - 36) * distance * distance + 16) / 18;
}

struct NamedFilter {
  std::string_view name;
  float (*weight)(float distance, float radius);
  float radius;
};

constexpr NamedFilter kFilters[] = {{"lanczos1", lanczos, 1},
                                    {"lanczos3", lanczos, 3},
                                    {"lanczos5", lanczos, 5},
                                    {"gaussian", gaussian, 1.5F},
                                    {"box", box, 1},
                                    {"triangle", triangle, 1},
                                    {"keyscubic", keys_cubic, 2},
                                    {"mitchellcubic", mitchell_cubic, 2}};

}  // namespace

ScalingFilter::ScalingFilter(const Attrs& attrs) : antialiases_(attrs.get_bool("antialias")) {
  for (const NamedFilter& filter : kFilters) {
    if (filter.name != attrs.get_string("kernel_type")) continue;
    weight_ = filter.weight;
    radius_ = filter.radius;
  }
  require(weight_ != nullptr, "there is no kernel_type '", attrs.get_string("kernel_type"), "'");
}

AxisWeights ScalingFilter::weights(int64_t from, int64_t to, float scale, float translation) const {
  require(scale > 0, "the scale must be positive");
  const float step = 1 / scale;
  const float stretch = antialiases_ ? maximum(step, 1.0F) : 1;
  const auto length = static_cast<float>(from);
  const auto inside = [&](float pixel) {
    return minimum(static_cast<int64_t>(minimum(maximum(pixel, 0.0F), length)), from - 1);
  };
  AxisWeights result;
  for (int64_t pixel = 0; pixel < to; ++pixel) {
    const float centre = (static_cast<float>(pixel) + 0.5F) * step - step * translation;
    if (centre >= 0 && centre <= length) {
      const int64_t last = inside(numerics::floor(centre + radius_ * stretch - 0.5F));
      float total = 0;
      for (int64_t source = inside(numerics::ceil(centre - radius_ * stretch - 0.5F)); source <= last; ++source) {
        const float distance = numerics::abs(static_cast<float>(source) + 0.5F - centre) * (1 / stretch);
        result.taps.push_back({source, weight_(distance, radius_)});
        total += result.taps.back().weight;
      }
      const float factor = numerics::abs(total) < 1000 * std::numeric_limits<float>::min() ? 0 : 1 / total;
      for (Tap& tap : std::span(result.taps).subspan(result.starts.back())) tap.weight *= factor;
    }
    result.starts.push_back(std::ssize(result.taps));
  }
  return result;
}

}  // namespace runnel::cpu
