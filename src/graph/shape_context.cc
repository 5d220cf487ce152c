#include "graph/shape_context.h"

#include "graph/node.h"

namespace runnel {
namespace {

bool has_gaps(const Dims& values) {
  for (const int64_t value : values) {
    if (value == kUnknownInt) return true;
  }
  return false;
}

}  // namespace

std::string_view ShapeContext::op() const { return node_.op; }
const Attrs& ShapeContext::attrs() const { return node_.attrs; }
DType ShapeContext::output_dtype(int index) const { return node_.output_types.at(index).dtype; }

DType ShapeContext::input_dtype(int index) const {
  const Output& source = node_.inputs.at(index);
  return source ? source.dtype() : DType::kInvalid;
}

const ValueInfo& ShapeContext::info(int index) const {
  require(index >= 0 && index < input_count(), "there is no input ", index);
  return *inputs_[index];
}

ValueInfo& ShapeContext::output_info(int index) {
  require(index >= 0 && index < output_count(), "there is no output ", index);
  return outputs_[index];
}

const Tensor* ShapeContext::constant(int index) const {
  return info(index).constant.has_value() ? &info(index).constant : nullptr;
}

std::optional<Dims> ShapeContext::ints(int index) const {
  if (const Tensor* value = constant(index); value && is_integer(value->dtype())) return value->to_ints();
  std::optional<Dims> values = partial_ints(index);
  return values && has_gaps(*values) ? std::nullopt : values;
}

std::optional<int64_t> ShapeContext::scalar_int(int index) const {
  const std::optional<Dims> values = ints(index);
  if (!values) return std::nullopt;
  require(values->size() == 1, "input ", index, " must be a scalar, but has shape ", input(index));
  return (*values)[0];
}

std::optional<Dims> ShapeContext::partial_ints(int index) const {
  if (info(index).ints) return info(index).ints;
  const int64_t count = input(index).known_element_count();
  if (count < 0 || count > kMaxTrackedInts) return std::nullopt;
  return Dims::filled(count, kUnknownInt);
}

PartialShape ShapeContext::shape_from(int index) const {
  std::optional<Dims> sizes = partial_ints(index);
  if (!sizes || (input(index).rank() == 0 && (*sizes)[0] < 0)) return {};
  for (int64_t& size : *sizes) size = size < 0 ? kUnknownDim : size;
  return *sizes;
}

void ShapeContext::set_output(int index, PartialShape shape) { output_info(index).shape = std::move(shape); }

void ShapeContext::set_output_ints(int index, PartialShape shape, Dims values) {
  ValueInfo& output = output_info(index);
  output.shape = std::move(shape);
  const DType dtype = output_dtype(index);
  if (!IndexTypes::kSet.contains(dtype) || values.size() > kMaxTrackedInts) return;
  if (output.shape.known_element_count() != values.size()) return;
  for (int64_t& value : values) {
    if (dtype == DType::kInt32 && !std::in_range<int32_t>(value)) value = kUnknownInt;
  }
  if (!has_gaps(values)) output.constant = Tensor::from_ints(values, dtype).reshaped(output.shape.dims());
  output.ints = std::move(values);
}

void same_shape(ShapeContext& context) {
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, context.input(0));
}

void forward_value(ShapeContext& context) { context.forward(0, 0); }

void scalar_shape(ShapeContext& context) {
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, PartialShape::scalar());
}

}  // namespace runnel
