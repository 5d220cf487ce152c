// Local response normalisation, with a thread for each element.
#include "backend/kernel_table.h"
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"
#include "numerics/local_response.h"

namespace runnel::cuda {
namespace {

using numerics::LocalResponse;

struct Elements {
  explicit Elements(const TensorView& image) : size(image.size()), depth(image.dim(3)) {}

  Grid grid() const { return grid_for(size); }
  // Calls visit(index, channel, depth) for this thread's elements.
  template <class Visit>
  __device__ __forceinline__ void visit_own(Visit visit) const {
    for (int64_t i = first_item(); i < size; i += item_step()) {
      auto pixel = static_cast<uint64_t>(i);
      visit(i, static_cast<int64_t>(depth.split(pixel)), static_cast<int64_t>(depth.value()));
    }
  }

  int64_t size;
  Divisor<uint64_t> depth;
};

template <class T>
__global__ void normalize_locally(LocalResponse response, Elements elements, const T* x, T* y) {
  elements.visit_own([&](int64_t i, int64_t channel, int64_t depth) {
    y[i] = to_storage<T>(from_storage(x[i]) * response.multiplier(response.norm(x + i - channel, channel, depth)));
  });
}

template <class T>
__global__ void split_gradient(LocalResponse response, Elements elements, const T* gradient, const T* x, const T* y,
                               float* own, float* shares) {
  elements.visit_own([&](int64_t i, int64_t channel, int64_t depth) {
    const float norm = response.norm(x + i - channel, channel, depth);
    const auto parts = response.gradient_parts(from_storage(gradient[i]), from_storage(y[i]), norm);
    own[i] = parts.own;
    shares[i] = parts.share;
  });
}

template <class T>
__global__ void join_gradient(LocalResponse response, Elements elements, const T* x, const float* own,
                              const float* shares, T* output) {
  elements.visit_own([&](int64_t i, int64_t channel, int64_t depth) {
    output[i] = to_storage<T>(response.gradient(own[i], from_storage(x[i]), shares + i - channel, channel, depth));
  });
}

template <class T>
struct Lrn {
  explicit Lrn(const Attrs& attrs) : response(attrs) {}

  void operator()(KernelContext& context) const {
    const MutableTensorView output = context.allocate_output(0, context.input(0).require_rank(4, "input").shape());
    const Elements elements(output);
    launch(context, normalize_locally<T>, elements.grid(), response, elements, context.input(0).data<T>(),
           output.data<T>());
  }

  LocalResponse response;
};

template <class T>
struct LrnGrad {
  explicit LrnGrad(const Attrs& attrs) : response(attrs) {}

  void operator()(KernelContext& context) const {
    const MutableTensorView output = context.allocate_output(0, LocalResponse::gradient_shape(context));
    const Elements elements(output);
    const T* x = context.input(1).data<T>();
    auto* own = context.scratch<float>(output.size());
    auto* shares = context.scratch<float>(output.size());
    launch(context, split_gradient<T>, elements.grid(), response, elements, context.input(0).data<T>(), x,
           context.input(2).data<T>(), own, shares);
    launch(context, join_gradient<T>, elements.grid(), response, elements, x, own, shares, output.data<T>());
  }

  LocalResponse response;
};

}  // namespace

void register_lrn_kernels(KernelTable& table) {
  table.add<Lrn, Types<float, Half, Bfloat16>>("LRN");
  table.add<LrnGrad, Types<float, Half, Bfloat16>>("LRNGrad");
}

}  // namespace runnel::cuda
