#include <algorithm>

#include "kernels/common/elementwise.h"
#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {
namespace {

constexpr int kBoundariesPerLaunch = 512;

struct Boundaries {
  float values[kBoundariesPerLaunch];
  int count;
  bool follows_others;
};

// An element's bucket is the number of boundaries that it is not below, so each launch can add its share.
template <class T>
__global__ void count_boundaries(const __grid_constant__ Boundaries boundaries, const T* input, int64_t size,
                                 int32_t* buckets) {
  for (int64_t i = first_item(); i < size; i += item_step()) {
    const T value = input[i];
    int low = 0;
    for (int high = boundaries.count; low < high;) {
      const int middle = (low + high) / 2;
      if (value < boundaries.values[middle]) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    buckets[i] = boundaries.follows_others ? buckets[i] + low : low;
  }
}

template <class T>
class Bucketize {
 public:
  explicit Bucketize(const Attrs& attrs) : boundaries_(sorted_boundaries(attrs)) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    auto* buckets = context.allocate_output(0, input.shape()).data<int32_t>();
    const auto count = static_cast<int>(boundaries_.size());
    for (int first = 0; first == 0 || first < count; first += kBoundariesPerLaunch) {
      Boundaries part{.count = std::min(kBoundariesPerLaunch, count - first), .follows_others = first > 0};
      std::copy_n(boundaries_.data() + first, part.count, part.values);
      launch(context, count_boundaries<T>, grid_for(input.size()), part, input.data<T>(), input.size(), buckets);
    }
  }

 private:
  std::vector<float> boundaries_;
};

}  // namespace

void register_bucketize_kernels(KernelTable& table) {
  table.add<Bucketize, Join<Types<float, double>, IndexTypes>>("Bucketize");
}

}  // namespace runnel::cuda
