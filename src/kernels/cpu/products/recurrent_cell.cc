#include "kernels/cpu/products/recurrent_cell.h"

#include "kernels/cpu/products/epilogue.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

std::vector<PartialShape> input_shapes(const KernelContext& context) {
  std::vector<PartialShape> shapes;
  for (int i = 0; i < context.input_count(); ++i) shapes.emplace_back(context.input(i).shape());
  return shapes;
}

}  // namespace

RecurrentCall::RecurrentCall(KernelContext& context, std::string_view op) : shape_(op, input_shapes(context)) {
  for (int i = 0; i < context.output_count(); ++i)
    outputs_.emplace_back(context, i, shape_.outputs[i]).fill_with_zeros();
}

void RecurrentCall::commit() const {
  for (const WorkingOutput& output : outputs_) {
    for (float& value : std::span(output.floats(), output.size())) value = canonical(value);
    output.commit();
  }
}

GateWeights::GateWeights(KernelContext& context, int input, const RecurrentShape& shape, Part part)
    : context_(context),
      weights_(read_factor(context, input, DType::kFloat)),
      rows_(part == Part::kInput ? shape.input_size : shape.cell_size),
      columns_(context.input(input).dim(1)),
      offset_(part == Part::kInput ? 0 : shape.input_size * columns_) {
  weights_.data = static_cast<const float*>(weights_.data) + offset_;
}

void GateWeights::apply(const float* values, int64_t count, const float* addend, bool is_bias, float* gates) const {
  Contraction loops;
  add_matrix_axes(loops, count, columns_, rows_);
  Epilogue epilogue{columns_};
  epilogue.add(StageKind::kAdd, addend, !is_bias);
  contract(context_, DType::kFloat, loops, {values}, weights_, gates, &epilogue);
}

void GateWeights::apply_transposed(const float* gates, int64_t count, float* result) const {
  Contraction loops;
  add_matrix_axes(loops, count, rows_, columns_, false, true);
  contract(context_, DType::kFloat, loops, {gates}, weights_, result);
}

void GateWeights::gradient(const float* values, const float* gates, int64_t count, float* result) const {
  Contraction loops;
  add_matrix_axes(loops, rows_, columns_, count, true, false);
  contract(context_, DType::kFloat, loops, {values}, {gates}, result + offset_);
}

}  // namespace runnel::cpu
