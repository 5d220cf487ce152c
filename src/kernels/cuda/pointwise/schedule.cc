// A pointwise program as a card runs it: compiled if it can be, and else by the interpreter and the ops' own kernels.
#include <algorithm>
#include <mutex>

#include "geometry/broadcast.h"
#include "kernels/common/epilogue.h"
#include "kernels/common/movement.h"
#include "kernels/common/pointwise_idioms.h"
#include "kernels/cuda/compiled/compiled_program.h"
#include "kernels/cuda/elementwise/cast.h"
#include "kernels/cuda/elementwise/formula.h"
#include "kernels/cuda/pointwise/launches.h"
#include "kernels/cuda/reduce/row_ops.h"

namespace runnel::cuda {
namespace {

// The kernels broadcast over only so many axes. For a result that has more, a copy stretches the operand first.
const void* within_reach(KernelContext& context, const void* data, DType dtype, Dims& shape, const Dims& result) {
  const int64_t size = element_count(shape);
  if (result.size() <= kMaxMapAxes || size == 1 || size == element_count(result)) return data;
  void* stretched = context.scratch_bytes(checked_multiply(element_count(result), element_size(dtype)));
  device::copy_view(context, dtype, data, {result, broadcast_strides(shape, result)}, stretched, View::whole(result));
  shape = result;
  return stretched;
}

class Interpreted final : public PointwiseSchedule {
 public:
  explicit Interpreted(ShapedProgram shaped) : PointwiseSchedule(std::move(shaped)) {
    join_layer_norms(program_);
    launches_ = plan_launches(program_);
    const int output = program_.outputs()[0];
    bool is_written = false;
    for (Launch& launch : launches_) {
      if (is_one_op(launch)) launch.chain.reset();
      for (const int result : launch.results) pass_through_memory(result);
      // A launch has read all that it needs of an element by the time that it writes its last result.
      const Term& last = program_[launch.results.back()];
      is_written |= launch.results.back() != output && std::ranges::count(launch.results, output) > 0;
      if (is_written) protect_inputs(launch, 0);
      if (launch.results.back() != output) continue;
      if (last.takes_whole_rows()) protect_inputs(launch, 1);
      is_written = true;
    }
  }

  void run(KernelContext& context, const TermAddresses& addresses) const override {
    for (const Launch& launch : launches_) {
      launch.chain ? run_chain(context, *launch.chain, launch.results, addresses)
                   : run_alone(context, launch.results[0], addresses);
    }
  }

 private:
  // The op's own kernel may be faster than the interpreter.
  bool is_one_op(const Launch& launch) const {
    const Term::Kind kind = program_[launch.results[0]].kind;
    return launch.chain && launch.chain->program.step_count == 1 &&
           (kind == Term::Kind::kFormula || kind == Term::Kind::kCast);
  }

  void protect_inputs(const Launch& launch, size_t first_operand) {
    const auto protect = [&](int term) {
      if (program_[term].is_given() && program_[term].size == program_[program_.outputs()[0]].size) {
        protect_from_output(term);
      }
    };
    if (launch.chain) {
      std::ranges::for_each(launch.chain->inputs, protect);
    } else {
      std::ranges::for_each(program_[launch.results[0]].operands().subspan(first_operand), protect,
                            &Term::Operand::term);
    }
  }

  static void run_chain(KernelContext& context, const Chain& chain, std::span<const int> results,
                        const TermAddresses& addresses) {
    ProgramTensors tensors{};
    for (size_t i = 0; i < chain.inputs.size(); ++i) tensors.inputs[i] = addresses[chain.inputs[i]];
    for (size_t i = 0; i < results.size(); ++i) tensors.outputs[i] = addresses[results[i]];
    if (chain.program.shape.size() <= kMaxMapAxes) return interpret(context, chain.program, tensors, kUnguarded);
    Program program = chain.program;
    for (int i = 0; i < program.input_count; ++i) {
      tensors.inputs[i] =
          within_reach(context, tensors.inputs[i], program.input_dtypes[i], program.input_shapes[i], program.shape);
    }
    interpret(context, program, tensors, kUnguarded);
  }

  void run_alone(KernelContext& context, int number, const TermAddresses& addresses) const {
    const Term& term = program_[number];
    const Term& first = program_[term.operand_list[0].term];
    const RnTensor source = tensor_at(addresses[term.operand_list[0].term], first.dtype, first.shape, first.size);
    const RnTensor target = tensor_at(addresses[number], term.dtype, term.shape, term.size);
    const TensorView input(&source);
    const MutableTensorView output(&target);
    if (term.idiom == Term::Idiom::kLayerNorm) {
      const auto floats = [&](int k) { return static_cast<const float*>(addresses[term.operand_list[k].term]); };
      return normalise_rows(context, input, floats(1), floats(2), floats(3), output.data<float>());
    }
    if (term.reduces_rows()) return reduce_rows(context, statistic_of(term), input, output);
    if (term.kind == Term::Kind::kSoftmax) return softmax_rows(context, input, output);
    if (term.kind == Term::Kind::kCast) return cast(context, input, output);

    AlignedOperands operands(term.shape);
    for (const Term::Operand& operand : term.operands()) {
      Dims shape = program_.aligned_shape(operand);
      const void* data = within_reach(context, addresses[operand.term], first.dtype, shape, term.shape);
      operands.add(data, first.dtype, std::move(shape));
    }
    Formula(kFormulaOps[term.formula], first.dtype, term.parameter).apply(context, operands, kUnguarded, output);
  }

  std::vector<Launch> launches_;
};

class Schedule final : public PointwiseSchedule {
 public:
  explicit Schedule(ShapedProgram shaped) : PointwiseSchedule(std::move(shaped)), form_(ProgramForm::of(program_)) {
    // Several threads read such a term, and one of them would write it.
    for (int term = 0; form_ && term < program_.size(); ++term) {
      if (program_[term].is_given() && program_[term].size < form_->size()) protect_from_output(term);
    }
  }

  void run(KernelContext& context, const TermAddresses& addresses) const override {
    if (form_ && run_compiled(context, *form_, addresses)) return;
    const Interpreted& fallback = interpreted();
    TermAddresses own = addresses;
    fallback.allocate_scratch(context, own);
    fallback.move_aside(context, own);
    fallback.run(context, own);
  }

 private:
  const Interpreted& interpreted() const {
    const std::lock_guard lock(mutex_);
    if (!interpreted_) interpreted_.emplace(program_);
    return *interpreted_;
  }

  std::optional<ProgramForm> form_;
  mutable std::mutex mutex_;
  mutable std::optional<Interpreted> interpreted_;
};

}  // namespace
}  // namespace runnel::cuda

namespace runnel::device {

std::unique_ptr<PointwiseSchedule> schedule_pointwise(ShapedProgram program) {
  return std::make_unique<cuda::Schedule>(std::move(program));
}

bool reads_strided_terms() { return false; }
bool chains_half_types() { return true; }

}  // namespace runnel::device
