#include "numerics/cast.h"

#include "backend/kernel_table.h"
#include "geometry/elementwise.h"
#include "kernels/cuda/elementwise/cast.h"
#include "kernels/cuda/elementwise/map.cuh"

namespace runnel::cuda {
namespace {

using CastTypes = Join<NumericTypes, BoolType>;

// The casts that models run on large tensors, and that are worth a kernel each: these types to float, and back.
using FloatPartners = Types<Half, Bfloat16, double, int32_t, uint8_t>;

template <class To>
struct CastTo {
  template <class From>
  __device__ __forceinline__ To operator()(From value) const {
    if constexpr (kIsHalfWidth<To>) {
      return to_storage<To>(value);
    } else {
      return numerics::cast<To>(from_storage(value));
    }
  }
};

template <class To, class From>
__device__ __forceinline__ To cast_keeping(From value, int kept_bits) {
  if constexpr (kIsComplex<From>) {
    value = {numerics::keep_fraction_bits(value.re, kept_bits), numerics::keep_fraction_bits(value.im, kept_bits)};
  } else if constexpr (std::is_floating_point_v<From>) {
    value = numerics::keep_fraction_bits(value, kept_bits);
  }
  return numerics::cast<To>(value);
}

// Every other cast picks its source type as it runs, which takes 15 kernels where 225 would be needed.
template <class To, class... Froms>
__global__ void cast_any(DType from, int kept_bits, int64_t count, const void* input, To* output) {
  follow_earlier_kernels();
  for (int64_t i = first_item(); i < count; i += item_step()) {
    ((from == kDTypeOf<Froms> &&
      (output[i] = cast_keeping<To>(static_cast<const Froms*>(input)[i], kept_bits), true)) ||
     ...);
  }
}

template <class To, class... Froms>
constexpr auto cast_any_kernel(Types<Froms...> /*sources*/) {
  return &cast_any<To, Froms...>;
}

class Cast {
 public:
  explicit Cast(const Attrs& attrs)
      : from_(attrs.get_type("SrcT")),
        to_(attrs.get_type("DstT")),
        kept_bits_(attrs.get_bool("Truncate") ? numerics::kept_fraction_bits(from_, to_) : 0) {
    if (!CastTypes::kSet.contains(to_)) fail(Code::kUnimplemented, "the GPU does not cast to ", to_);
  }

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    if (from_ == to_) return context.forward_input(0, 0, input.shape());
    cast(context, input, context.allocate_output(0, input.shape()), kept_bits_);
  }

 private:
  DType from_;
  DType to_;
  int kept_bits_;  // 0 for all
};

}  // namespace

void cast(const KernelContext& context, const TensorView& input, const MutableTensorView& output, int kept_bits) {
  const DType from = input.dtype();
  const DType to = output.dtype();
  if (kept_bits == 0 && from == DType::kFloat && FloatPartners::kSet.contains(to)) {
    dispatch(FloatPartners{}, to,
             [&]<class To>() { map<To, float>(context, CastTo<To>(), kUnguarded, output, input); });
  } else if (kept_bits == 0 && to == DType::kFloat && FloatPartners::kSet.contains(from)) {
    dispatch(FloatPartners{}, from,
             [&]<class From>() { map<float, From>(context, CastTo<float>(), kUnguarded, output, input); });
  } else {
    dispatch(CastTypes{}, to, [&]<class To>() {
      launch(context, cast_any_kernel<To>(CastTypes{}), grid_for(input.size()).early(), from,
             kept_bits > 0 ? kept_bits : INT16_MAX, input.size(), input.raw(), output.data<To>());
    });
  }
}

void register_cast_kernels(KernelTable& table) {
  table.add_untyped<Cast>("Cast").typed_by("SrcT").types(CastTypes::kSet);
}

}  // namespace runnel::cuda
