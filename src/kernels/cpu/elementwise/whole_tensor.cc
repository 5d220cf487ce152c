// Relatives of the element-wise ops that are not one formula: sums of many inputs, constants, checks and shapes.
#include <cstring>
#include <string>

#include "backend/kernel_table.h"
#include "base/tensor.h"
#include "geometry/broadcast.h"
#include "kernels/common/elementwise.h"
#include "kernels/cpu/elementwise/apply.h"
#include "numerics/lane.h"

namespace runnel::cpu {
namespace {

// Adds from left to right, tile by tile, so that the result is written once. The half types are rounded only then.
class AddN {
 public:
  explicit AddN(const KernelSetup& setup)
      : dtype_(setup.dtype),
        add_(make_loop(*find_formula_op("AddV2"), is_half_width(dtype_) ? DType::kFloat : dtype_)) {}

  void operator()(KernelContext& context) const {
    const Dims shape = shape_of_terms(context);
    if (context.input_count() == 1) return context.forward_input(0, 0, shape);
    const MutableTensorView output = context.allocate_output(0, shape);
    const auto tile = static_cast<int64_t>(kTileFloats * sizeof(float) / element_size(add_.result_dtype));
    const int64_t cycles = add_.cycles(output.size()) * context.input_count();
    parallel_elements(context, output.size(), cycles, [&](int64_t first, int64_t last) {
      for (; first < last; first += tile) sum_tile(context, output, first, minimum(tile, last - first));
    });
  }

 private:
  void sum_tile(const KernelContext& context, const MutableTensorView& output, int64_t first, int64_t count) const {
    alignas(64) float sum[kTileFloats];
    alignas(64) float widened[kTileFloats];
    const int64_t offset = first * static_cast<int64_t>(element_size(dtype_));
    const auto read = [&](int input, float* tile) -> ElementRun {
      const void* data = offset_by(context.input(input).raw(), offset);
      if (!is_half_width(dtype_)) return {data, 1};
      widen_run(dtype_, data, tile, count);
      return {tile, 1};
    };
    void* target = offset_by(output.raw(), offset);
    ElementRun operands[] = {read(0, sum), {}};
    for (int i = 1; i < context.input_count(); ++i) {
      operands[1] = read(i, widened);
      add_.run(operands, i + 1 == context.input_count() && !is_half_width(dtype_) ? target : sum, count);
      operands[0].data = sum;
    }
    if (is_half_width(dtype_)) narrow_run(dtype_, sum, target, count);
  }

  DType dtype_;
  ElementLoop add_;
};

struct ZerosLike {
  void operator()(KernelContext& context) const {
    const MutableTensorView output = context.allocate_output(0, context.input(0).shape());
    if (output.dtype() == DType::kString) return;
    parallel_elements(context, static_cast<int64_t>(output.byte_size()), 0, [&](int64_t first, int64_t last) {
      std::memset(offset_by(output.raw(), first), 0, last - first);
    });
  }
};

class OnesLike {
 public:
  explicit OnesLike(const KernelSetup& setup) : one_(Tensor::from_number(1, setup.dtype)) {}

  void operator()(KernelContext& context) const {
    const MutableTensorView output = context.allocate_output(0, context.input(0).shape());
    const auto width = static_cast<int64_t>(one_.byte_size());
    parallel_elements(context, output.size(), 0, [&](int64_t first, int64_t last) {
      fill_with(one_.raw(), width, offset_by(output.raw(), first * width), (last - first) * width);
    });
  }

 private:
  Tensor one_;
};

template <class T>
class CheckNumerics {
 public:
  explicit CheckNumerics(const Attrs& attrs) : message_(attrs.get_string("message")) {}

  void operator()(KernelContext& context) const {
    bool has_nan = false;
    bool has_infinity = false;
    for (const T element : context.input(0).values<T>()) {
      has_nan |= is_nan(widen(element));
      has_infinity |= numerics::abs(widen(element)) == infinity<Wide<T>>();
    }
    if (has_nan || has_infinity) fail(Code::kInvalidArgument, describe_non_finite(message_, has_nan, has_infinity));
    context.forward_input(0, 0, context.input(0).shape());
  }

 private:
  std::string message_;
};

Dims shape_input(const KernelContext& context, int index) {
  Dims shape = context.input(index).require_rank(1, "a shape").to_ints();
  for (const int64_t size : shape) require(size >= 0, "a shape cannot have a negative size, but is ", shape);
  return shape;
}

template <class T>
void set_ints(KernelContext& context, int index, const Dims& values) {
  T* target = context.allocate_output(index, {values.size()}).data<T>();
  for (const int64_t value : values) *target++ = static_cast<T>(value);
}

template <class T>
struct BroadcastArgs {
  void operator()(KernelContext& context) const {
    set_ints<T>(context, 0, broadcast_dims(shape_input(context, 0), shape_input(context, 1)));
  }
};

template <class T>
struct BroadcastGradientArgs {
  void operator()(KernelContext& context) const {
    const Dims shapes[] = {shape_input(context, 0), shape_input(context, 1)};
    for (const int i : {0, 1}) set_ints<T>(context, i, axes_to_sum(shapes[i], shapes[1 - i]));
  }
};

}  // namespace

void register_whole_tensor_kernels(KernelTable& table) {
  for (const char* op : {"AddN", "AccumulateNV2"})
    table.add_untyped<AddN>(op).types(NumericTypes::kSet).in_place({0, 1});
  table.add_untyped<ZerosLike>("ZerosLike").types(kDataTypes);
  table.add_untyped<OnesLike>("OnesLike").types(EquatableTypes::kSet).in_place({0});
  for (const char* op : {"CheckNumerics", "CheckNumericsV2"}) table.add<CheckNumerics, FloatTypes>(op);
  table.add<BroadcastArgs, IndexTypes>("BroadcastArgs");
  table.add<BroadcastGradientArgs, IndexTypes>("BroadcastGradientArgs");
}

}  // namespace runnel::cpu
