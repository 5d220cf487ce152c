#include "backend/kernel_table.h"
#include "geometry/einsum_plan.h"
#include "kernels/cuda/device/card.h"
#include "kernels/cuda/products/contract.h"
#include "kernels/cuda/products/multiply.h"

namespace runnel::cuda {
namespace {

using Work = EinsumPlan::Work;

class Einsum {
 public:
  explicit Einsum(const Attrs& attrs) : equation_(attrs.get_string("equation"), static_cast<int>(attrs.get_int("N"))) {}

  void operator()(KernelContext& context) const {
    const int count = context.input_count();
    const Dims shapes[] = {context.input(0).shape(), context.input(count - 1).shape()};
    const EinsumPlan plan(equation_, std::span(shapes, count), context.input(0).dtype());
    if (plan.work == Work::kShare) return context.forward_input(0, 0, plan.shape);

    const MutableTensorView result = context.allocate_output(0, plan.shape);
    if (plan.work == Work::kProduct) {
      const Operand a = read_operand(context, plan, 0);
      return contract(context, mode_, plan.loops, a, read_operand(context, plan, 1), result);
    }
    if (plan.work == Work::kSum) {
      const WorkingOutput output(context, result);
      if (plan.has_gaps) output.fill_with_zeros();
      sum(context, plan.loops, Operand(context.input(0)), output.data());
      return output.commit();
    }
    if (plan.work == Work::kZeros || plan.has_gaps) card_of(context).fill_bytes(result.raw(), 0, result.byte_size());
    if (plan.work == Work::kMove) {
      rearrange(context, Product(plan.loops).outer, result.dtype(), context.input(0).raw(), result.raw());
    }
  }

 private:
  // The result has the working dtype.
  void sum(KernelContext& context, const Contraction& loops, const Operand& operand, void* result) const {
    const DType dtype = working_dtype(operand.dtype);
    multiply(context, mode_, Product(loops),
             {real_dtype(dtype), in_working_dtype(context, operand, dtype), nullptr, result});
  }

  Operand read_operand(KernelContext& context, const EinsumPlan& plan, int input) const {
    const Operand whole(context.input(input));
    const auto& private_sum = plan.private_sums[input];
    if (!private_sum) return whole;
    const DType dtype = working_dtype(whole.dtype);
    void* sums = context.scratch_bytes(checked_multiply(private_sum->size, element_size(dtype)));
    sum(context, private_sum->loops, whole, sums);
    return {sums, dtype, private_sum->size};
  }

  EinsumEquation equation_;
  MathMode mode_ = math_mode_from_environment();
};

}  // namespace

void register_einsum_kernels(KernelTable& table) { table.add_untyped<Einsum>("Einsum").types(InexactTypes::kSet); }

}  // namespace runnel::cuda
