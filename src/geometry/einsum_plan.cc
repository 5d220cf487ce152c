#include "geometry/einsum_plan.h"

#include <algorithm>

namespace runnel {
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

// Sums over the labels of an operand that are not among `kept`.
void add_sum_loops(const EinsumShape& einsum, DType dtype, const Dims& strides, const Dims& kept,
                   const Dims& result_strides, Contraction& loops) {
  const int64_t parts = is_complex(dtype) ? 2 : 1;
  for (const int64_t label : kept) {
    loops.outer.push_back({einsum.sizes[label], parts * strides[label], 0, parts * result_strides[label]});
  }
  loops.outer.push_back({parts, 1, 0, 1});
  for (int label = 0; label < einsum.sizes.size(); ++label) {
    if (strides[label] == 0 || contains(kept, label)) continue;
    loops.inner.push_back({einsum.sizes[label], parts * strides[label], 0, 0});
  }
}

// If an operand has labels of its own, plans their sum, and changes its strides to those of that sum.
void plan_private_sum(const EinsumShape& einsum, DType dtype, const Dims& other_strides, Dims& strides,
                      std::optional<EinsumPlan::PrivateSum>& sum) {
  Dims kept;
  bool has_private = false;
  for (int label = 0; label < einsum.sizes.size(); ++label) {
    if (strides[label] == 0) continue;
    if (other_strides[label] != 0 || contains(einsum.output, label)) {
      kept.push_back(label);
    } else {
      has_private = true;
    }
  }
  if (!has_private) return;
  const Dims shape = einsum.shape_of(kept);
  const Dims sum_strides = label_strides(einsum, kept, shape);
  add_sum_loops(einsum, dtype, strides, kept, sum_strides, sum.emplace(element_count(shape)).loops);
  strides = sum_strides;
}

EinsumPlan::Work work_of(const EinsumShape& einsum, std::span<const Dims> shapes, const Dims& output_labels) {
  using Work = EinsumPlan::Work;
  const bool only_moves = shapes.size() == 1 && output_labels.size() == einsum.sizes.size();
  if (only_moves && einsum.output == einsum.inputs[0] && einsum.output == output_labels) return Work::kShare;
  if (contains(shapes.front(), 0) || contains(shapes.back(), 0)) return Work::kZeros;
  return only_moves ? Work::kMove : shapes.size() == 1 ? Work::kSum : Work::kProduct;
}

}  // namespace

EinsumPlan::EinsumPlan(const EinsumEquation& equation, std::span<const Dims> shapes, DType dtype) {
  const EinsumShape einsum(equation, shapes);
  const Dims labels = without_repeats(einsum.output);
  shape = einsum.shape_of(einsum.output);
  work = work_of(einsum, shapes, labels);
  has_gaps = labels.size() < shape.size();
  if (work == Work::kShare || work == Work::kZeros) return;

  element_count(shape);  // fails before a stride can overflow
  const Dims in_result = label_strides(einsum, einsum.output, shape);
  Dims in_a = label_strides(einsum, einsum.inputs[0], shapes[0]);
  if (work == Work::kSum) {
    add_sum_loops(einsum, dtype, in_a, labels, in_result, loops);
    return;
  }
  Dims in_b = Dims::filled(einsum.sizes.size(), 0);
  if (work == Work::kProduct) {
    in_b = label_strides(einsum, einsum.inputs[1], shapes[1]);
    plan_private_sum(einsum, dtype, in_b, in_a, private_sums[0]);
    plan_private_sum(einsum, dtype, in_a, in_b, private_sums[1]);
  }
  const auto axis = [&](int64_t label) {
    return Axis{einsum.sizes[label], in_a[label], in_b[label], in_result[label]};
  };
  for (const int64_t label : labels) loops.outer.push_back(axis(label));
  for (int label = 0; label < einsum.sizes.size(); ++label) {
    if (in_a[label] != 0 && !contains(labels, label)) loops.inner.push_back(axis(label));
  }
}

}  // namespace runnel
