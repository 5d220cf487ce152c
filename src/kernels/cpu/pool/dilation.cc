// Greyscale dilation: the maximum, over a window, of the input plus a filter. Erosion is built from it.
#include <algorithm>
#include <vector>

#include "backend/kernel_table.h"
#include "geometry/dilation.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

template <class T>
class Dilation {
 public:
  explicit Dilation(const Attrs& attrs) : spec_(dilation_window(attrs)) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const TensorView filter = context.input(1);
    const MutableTensorView output = context.allocate_output(0, dilated_shape(spec_, input.shape(), filter.shape()));
    if (output.size() == 0) return;
    const WindowAxes axes = spec_.axes(input.shape(), filter.shape().slice(0, 2));
    const int64_t channels = input.dim(3);
    const int64_t pixels = output.dim(1) * output.dim(2);
    context.parallel_for(output.size() / channels, 2 * filter.size(), [&](int64_t first, int64_t last) {
      std::vector<Wide<T>> best(channels);
      for (int64_t pixel = first; pixel < last; ++pixel) {
        std::ranges::fill(best, -infinity<Wide<T>>());
        const T* image = input.data<T>() + pixel / pixels * (input.size() / input.dim(0));
        raise_by_window(axes[1], axes[2], image, filter.data<T>(), pixel % pixels, best);
        std::ranges::transform(best, output.data<T>() + pixel * channels, narrow<T>);
      }
    });
  }

 private:
  static void raise_by_window(const WindowAxis& rows, const WindowAxis& columns, const T* image, const T* filter,
                              int64_t pixel, std::vector<Wide<T>>& best) {
    const int64_t channels = std::ssize(best);
    for (int64_t tap = 0; tap < rows.window * columns.window; ++tap) {
      const int64_t y = rows.position(pixel / columns.output, tap / columns.window);
      const int64_t x = columns.position(pixel % columns.output, tap % columns.window);
      if (y < 0 || y >= rows.input || x < 0 || x >= columns.input) continue;
      const T* source = image + (y * columns.input + x) * channels;
      for (int64_t c = 0; c < channels; ++c)
        best[c] = maximum(best[c], widen(source[c]) + widen(filter[tap * channels + c]));
    }
  }

  WindowSpec spec_;
};

}  // namespace

void register_dilation_kernels(KernelTable& table) { table.add<Dilation, FloatTypes>("Dilation2D"); }

}  // namespace runnel::cpu
