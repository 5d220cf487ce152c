// Einsum reads its operands where they stand: transposes, diagonals and broadcasts all become strides.
//
// The terms of a sum are ordered by the summed labels, outermost first, as they appear in the equation. Labels that
// only one operand has are summed out of it first, as a product with ones.
#include "geometry/einsum.h"

#include <algorithm>
#include <cstring>

#include "backend/kernel_table.h"
#include "kernels/cpu/products/rearrange.h"
#include "kernels/cpu/products/working_type.h"

namespace runnel::cpu {
namespace {

bool contains(const Dims& labels, int64_t label) {
  return std::find(labels.begin(), labels.end(), label) != labels.end();
}

Dims without_repeats(const Dims& labels) {
  Dims result;
  for (const int64_t label : labels) {
    if (!contains(result, label)) result.push_back(label);
  }
  return result;
}

// The stride of each label in a dense tensor: 0 if it is absent or broadcast, and a diagonal's if it is repeated.
Dims label_strides(const EinsumShape& einsum, const Dims& labels, const Dims& shape) {
  Dims result = Dims::filled(einsum.sizes.size(), 0);
  const Dims strides = strides_of(shape);
  for (int axis = 0; axis < shape.size(); ++axis) result[labels[axis]] += shape[axis] > 1 ? strides[axis] : 0;
  return result;
}

struct Operand {
  Factor factor;
  Dims strides;  // by label
};

// Sums over the labels of `operand` that are not among `kept`.
void sum_labels(KernelContext& context, DType dtype, const EinsumShape& einsum, const Operand& operand,
                const Dims& kept, const Dims& result_strides, void* result) {
  static constexpr float kFloatOne = 1;
  static constexpr double kDoubleOne = 1;
  static constexpr int64_t kIntegerOne = 1;
  const DType real = real_dtype(dtype);
  const int64_t parts = is_complex(dtype) ? 2 : 1;
  Contraction loops;
  for (const int64_t label : kept) {
    loops.outer.push_back({einsum.sizes[label], parts * operand.strides[label], 0, parts * result_strides[label]});
  }
  loops.outer.push_back({parts, 1, 0, 1});
  for (int label = 0; label < einsum.sizes.size(); ++label) {
    if (operand.strides[label] == 0 || contains(kept, label)) continue;
    loops.inner.push_back({einsum.sizes[label], parts * operand.strides[label], 0, 0});
  }
  const void* one = real == DType::kFloat    ? static_cast<const void*>(&kFloatOne)
                    : real == DType::kDouble ? static_cast<const void*>(&kDoubleOne)
                                             : &kIntegerOne;
  contract(context, real, loops, {operand.factor.data}, {one}, result);
}

void sum_private_labels(KernelContext& context, DType dtype, const EinsumShape& einsum, const Operand& other,
                        Operand& operand) {
  Dims kept;
  bool has_private = false;
  for (int label = 0; label < einsum.sizes.size(); ++label) {
    if (operand.strides[label] == 0) continue;
    if (other.strides[label] != 0 || contains(einsum.output, label)) {
      kept.push_back(label);
    } else {
      has_private = true;
    }
  }
  if (!has_private) return;
  const Dims shape = einsum.shape_of(kept);
  void* sums = context.scratch_bytes(checked_multiply(element_count(shape), element_size(dtype)));
  const Dims strides = label_strides(einsum, kept, shape);
  sum_labels(context, dtype, einsum, operand, kept, strides, sums);
  operand = {{sums}, strides};
}

class Einsum {
 public:
  explicit Einsum(const Attrs& attrs) : equation_(attrs.get_string("equation"), static_cast<int>(attrs.get_int("N"))) {}

  void operator()(KernelContext& context) const {
    const int count = context.input_count();
    const Dims shapes[] = {context.input(0).shape(), context.input(count - 1).shape()};
    const EinsumShape einsum(equation_, std::span(shapes, count));
    const Dims shape = einsum.shape_of(einsum.output);
    if (count == 1 && without_repeats(einsum.output).size() == einsum.sizes.size()) return move(context, einsum, shape);

    const WorkingOutput output(context, 0, shape);
    const Dims labels = without_repeats(einsum.output);
    const bool is_zero = context.input(0).size() == 0 || context.input(count - 1).size() == 0;
    if (is_zero || labels.size() < shape.size()) output.fill_with_zeros();
    if (is_zero) return output.commit();

    const Dims strides = label_strides(einsum, einsum.output, shape);
    const auto operand = [&](int i) {
      return Operand{read_factor(context, i, output.dtype()), label_strides(einsum, einsum.inputs[i], shapes[i])};
    };
    if (count == 1) {
      sum_labels(context, output.dtype(), einsum, operand(0), labels, strides, output.data());
      return output.commit();
    }
    Operand a = operand(0);
    Operand b = operand(1);
    sum_private_labels(context, output.dtype(), einsum, b, a);
    sum_private_labels(context, output.dtype(), einsum, a, b);
    Contraction loops;
    const auto axis = [&](int64_t label) {
      return Axis{einsum.sizes[label], a.strides[label], b.strides[label], strides[label]};
    };
    for (const int64_t label : labels) loops.outer.push_back(axis(label));
    for (int label = 0; label < einsum.sizes.size(); ++label) {
      if (a.strides[label] != 0 && !contains(labels, label)) loops.inner.push_back(axis(label));
    }
    contract(context, output.dtype(), loops, a.factor, b.factor, output.data());
    output.commit();
  }

 private:
  // With nothing to sum, the elements keep their bits.
  static void move(KernelContext& context, const EinsumShape& einsum, const Dims& shape) {
    if (einsum.output == einsum.inputs[0] && shape.size() == einsum.sizes.size()) {
      return context.forward_input(0, 0, shape);
    }
    const TensorView input = context.input(0);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;
    if (shape.size() > einsum.sizes.size()) std::memset(output.raw(), 0, output.byte_size());
    const Dims from = label_strides(einsum, einsum.inputs[0], input.shape());
    const Dims to = label_strides(einsum, einsum.output, shape);
    Axes axes;
    for (const int64_t label : without_repeats(einsum.output)) {
      axes.push_back({einsum.sizes[label], from[label], 0, to[label]});
    }
    rearrange(context, axes, input.dtype(), input.raw(), output.raw());
  }

  EinsumEquation equation_;
};

}  // namespace

void register_einsum_kernels(KernelTable& table) { table.add_untyped<Einsum>("Einsum").types(NumericTypes::kSet); }

}  // namespace runnel::cpu
