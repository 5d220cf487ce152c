#include "kernels/cpu/products/rearrange.h"

#include <cstring>

namespace runnel::cpu {
namespace {

template <int64_t kWidth>
void copy_range(const Axes& axes, int64_t first, int64_t last, const char* source, char* target) {
  axes.for_each(first, last,
                [&](const Offsets& at) { std::memcpy(target + at.c * kWidth, source + at.a * kWidth, kWidth); });
}

}  // namespace

void rearrange(KernelContext& context, const Axes& axes, DType dtype, const void* source, void* target) {
  const size_t width = element_size(dtype);
  const auto copy = width == 1   ? copy_range<1>
                    : width == 2 ? copy_range<2>
                    : width == 4 ? copy_range<4>
                    : width == 8 ? copy_range<8>
                                 : copy_range<16>;
  context.parallel_for(axes.count(), 2, [&](int64_t first, int64_t last) {
    copy(axes, first, last, static_cast<const char*>(source), static_cast<char*>(target));
  });
}

}  // namespace runnel::cpu
