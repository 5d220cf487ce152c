// Max and average pooling and their gradients.
//
// No kernel here works in place: a window reads its neighbours, which an output in the same buffer would overwrite.
#include "backend/kernel_table.h"
#include "kernels/cuda/device/errors.h"
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/storage.cuh"
#include "kernels/cuda/pool/passes.h"

namespace runnel::cuda {
namespace {

template <class Index>
__global__ void encode_argmax(ArgmaxCoding coding, int64_t count, const int32_t* winners, Index* argmax) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    argmax[i] = static_cast<Index>(coding.argmax(i, winners[i]));
  }
}

// A stray index is reported, and replaced by the first pixel so that later launches stay in bounds.
template <class Index>
__global__ void decode_argmax(ArgmaxCoding coding, int64_t count, const Index* argmax, int32_t* winners,
                              ErrorSite site) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    const int64_t winner = coding.winner(i, argmax[i]);
    if (winner < 0) site.report(i, argmax[i]);
    winners[i] = winner < 0 ? 0 : static_cast<int32_t>(winner);
  }
}

template <class T>
__global__ void gather_winners(ArgmaxCoding coding, int64_t count, const int32_t* winners, const T* grad, T* output) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    output[i] = to_storage<T>(from_storage(grad[coding.input_element(i, winners[i])]));
  }
}

const int32_t* read_argmax(KernelContext& context, const ArgmaxCoding& coding, TensorView argmax) {
  auto* winners = context.scratch<int32_t>(argmax.size());
  dispatch(IndexTypes{}, argmax.dtype(), [&]<class Index>() {
    launch(context, decode_argmax<Index>, grid_for(argmax.size()), coding, argmax.size(), argmax.data<Index>(), winners,
           error_site(context, ArgmaxCoding::describe_stray));
  });
  return winners;
}

struct PoolKernel {
  explicit PoolKernel(const KernelSetup& setup) : spec(setup.op, setup.attrs) {}

  PoolSpec spec;
};

struct MaxPool : PoolKernel {
  using PoolKernel::PoolKernel;

  void operator()(KernelContext& context) const {
    const Pooling pooling = spec.resolve(context, context.input(0).shape());
    max_pool(context, pooling, context.input(0), context.allocate_output(0, pooling.output_shape));
    if (context.output_count() == 1) return;
    const MutableTensorView argmax = context.allocate_output(1, pooling.output_shape);
    const ArgmaxCoding coding(pooling, spec.argmax_includes_batch(), argmax.dtype());
    const int32_t* winners = find_winners(context, pooling, context.input(0));
    dispatch(IndexTypes{}, argmax.dtype(), [&]<class Index>() {
      launch(context, encode_argmax<Index>, grid_for(argmax.size()), coding, argmax.size(), winners,
             argmax.data<Index>());
    });
  }
};

struct MaxPoolGrad : PoolKernel {
  using PoolKernel::PoolKernel;

  void operator()(KernelContext& context) const {
    const Pooling pooling = spec.resolve_max_gradient(context, PoolGradient::kFirst);
    max_pool_gradient(context, pooling, context.input(0), context.input(2),
                      context.allocate_output(0, pooling.input_shape));
  }
};

struct MaxPoolGradGrad : PoolKernel {
  using PoolKernel::PoolKernel;

  void operator()(KernelContext& context) const {
    const Pooling pooling = spec.resolve_max_gradient(context, PoolGradient::kSecond);
    pick_at_winners(context, pooling, context.input(0), context.input(2),
                    context.allocate_output(0, pooling.output_shape));
  }
};

struct MaxPoolGradWithArgmax : PoolKernel {
  using PoolKernel::PoolKernel;

  void operator()(KernelContext& context) const {
    const Pooling pooling = spec.resolve_argmax_gradient(context, PoolGradient::kFirst);
    const ArgmaxCoding coding(pooling, spec.argmax_includes_batch(), context.input(2).dtype());
    const int32_t* winners = read_argmax(context, coding, context.input(2));
    sum_of_won(context, pooling, winners, context.input(1), context.allocate_output(0, pooling.input_shape));
  }
};

template <class T>
struct MaxPoolGradGradWithArgmax : PoolKernel {
  using PoolKernel::PoolKernel;

  void operator()(KernelContext& context) const {
    const Pooling pooling = spec.resolve_argmax_gradient(context, PoolGradient::kSecond);
    const ArgmaxCoding coding(pooling, spec.argmax_includes_batch(), context.input(2).dtype());
    const int32_t* winners = read_argmax(context, coding, context.input(2));
    const MutableTensorView output = context.allocate_output(0, pooling.output_shape);
    launch(context, gather_winners<T>, grid_for(output.size()), coding, output.size(), winners,
           context.input(1).data<T>(), output.data<T>());
  }
};

struct AvgPool : PoolKernel {
  using PoolKernel::PoolKernel;

  void operator()(KernelContext& context) const {
    const Pooling pooling = spec.resolve(context, context.input(0).shape());
    average_pool(context, pooling, context.input(0), context.allocate_output(0, pooling.output_shape));
  }
};

struct AvgPoolGrad : PoolKernel {
  using PoolKernel::PoolKernel;

  void operator()(KernelContext& context) const {
    const Pooling pooling = spec.resolve_average_gradient(context);
    average_pool_gradient(context, pooling, context.input(1), context.allocate_output(0, pooling.input_shape));
  }
};

}  // namespace

void register_pooling_kernels(KernelTable& table) {
  constexpr DTypeSet kFloats = FloatTypes::kSet;
  constexpr DTypeSet kVolumeTypes = Types<float, Half, Bfloat16>::kSet;
  table.add_untyped<MaxPool>("MaxPool").types(kFloats);
  table.add_untyped<MaxPool>("MaxPoolV2").types(kFloats).host_inputs({1, 2});
  table.add_untyped<MaxPool>("MaxPool3D").types(kVolumeTypes);
  table.add_untyped<MaxPool>("MaxPoolWithArgmax").types(kFloats);
  table.add_untyped<MaxPoolGrad>("MaxPoolGrad").types(kFloats);
  table.add_untyped<MaxPoolGrad>("MaxPoolGradV2").types(kFloats).host_inputs({3, 4});
  table.add_untyped<MaxPoolGrad>("MaxPool3DGrad").types(kVolumeTypes);
  table.add_untyped<MaxPoolGradGrad>("MaxPoolGradGrad").types(kFloats);
  table.add_untyped<MaxPoolGradGrad>("MaxPoolGradGradV2").types(kFloats).host_inputs({3, 4});
  table.add_untyped<MaxPoolGradGrad>("MaxPool3DGradGrad").types(kFloats);
  table.add_untyped<MaxPoolGradWithArgmax>("MaxPoolGradWithArgmax").types(kFloats);
  table.add<MaxPoolGradGradWithArgmax, FloatTypes>("MaxPoolGradGradWithArgmax");
  for (const char* op : {"AvgPool", "AvgPool3D"}) table.add_untyped<AvgPool>(op).types(kFloats);
  for (const char* op : {"AvgPoolGrad", "AvgPool3DGrad"}) {
    table.add_untyped<AvgPoolGrad>(op).types(kFloats).host_inputs({0});
  }
}

}  // namespace runnel::cuda
