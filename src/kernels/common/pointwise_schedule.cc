#include "kernels/common/pointwise_schedule.h"

#include <algorithm>

#include "base/buffer.h"
#include "kernels/common/movement.h"

namespace runnel {

bool PointwiseSchedule::may_overwrite(int term) const {
  const Term& output = program_[program_.outputs()[0]];
  return !protected_[term] && !output.is_given() && output.size == program_[term].size &&
         element_size(output.dtype) == element_size(program_[term].dtype);
}

void PointwiseSchedule::pass_through_memory(int term) {
  if (program_[term].is_output) return;
  constexpr auto kUnit = static_cast<int64_t>(kBufferAlignment);
  scratch_offsets_.emplace_back(term, scratch_bytes_);
  scratch_bytes_ = checked_add(scratch_bytes_, checked_multiply(ceil_div(program_[term].byte_size(), kUnit), kUnit));
}

void PointwiseSchedule::allocate_outputs(KernelContext& context, TermAddresses& addresses) const {
  int index = 0;
  for (const int output : program_.outputs()) {
    addresses[output] = context.allocate_output(index++, program_[output].shape).raw();
  }
  move_aside(context, addresses);
}

void PointwiseSchedule::move_aside(KernelContext& context, TermAddresses& addresses) const {
  if (protected_.none()) return;
  const int first = program_.outputs()[0];
  for (int term = 0; term < program_.size(); ++term) {
    if (!protected_[term] || term == first || addresses[term] != addresses[first]) continue;
    const View whole = View::whole({program_[term].size});
    addresses[term] = context.scratch_bytes(program_[term].byte_size());
    device::copy_view(context, program_[term].dtype, addresses[first], whole, addresses[term], whole);
  }
}

void PointwiseSchedule::allocate_scratch(KernelContext& context, TermAddresses& addresses) const {
  if (scratch_offsets_.empty()) return;
  char* scratch = context.scratch<char>(scratch_bytes_);
  for (const auto& [term, offset] : scratch_offsets_) addresses[term] = scratch + offset;
}

ShapedProgram ProgramInputs::shaped(const KernelContext& context, const PointwiseProgram& program,
                                    const Dims& first_shape) const {
  require(others + program.input_count() - 1 <= context.input_count(), "the fused ops lack an input");
  std::vector<Dims> shapes;
  shapes.reserve(program.input_count());
  shapes.push_back(first_shape);
  for (int i = 0; i < program.input_count() - 1; ++i) shapes.push_back(context.input(others + i).shape());
  return {program, shapes};
}

int ProgramInputs::input_of(const PointwiseProgram& program, int value) const {
  const auto earlier = std::span(program.values()).first(value);
  const auto count = std::ranges::count(earlier, PointwiseProgram::Kind::kInput, &PointwiseProgram::Value::kind);
  return count == 0 ? first : others + static_cast<int>(count) - 1;
}

void ProgramInputs::locate(const KernelContext& context, const PointwiseProgram& program,
                           TermAddresses& addresses) const {
  addresses[0] = first == kProduct ? nullptr : const_cast<void*>(context.elements(first));
  int input = others;
  for (size_t value = 1; value < program.values().size(); ++value) {
    const bool is_input = program.values()[value].kind == PointwiseProgram::Kind::kInput;
    addresses[value] = is_input ? const_cast<void*>(context.input(input++).raw()) : nullptr;
  }
}

}  // namespace runnel
