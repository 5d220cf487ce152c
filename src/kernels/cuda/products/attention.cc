// The planner's _Attention; see geometry/attention.h. It is one launch where a kernel suits it, and else its parts.
#include "geometry/attention.h"

#include "backend/kernel_table.h"
#include "geometry/input_window.h"
#include "kernels/common/shape_cache.h"
#include "kernels/cuda/compiled/compiled_attention.h"
#include "kernels/cuda/products/contract.h"
#include "kernels/cuda/products/tensor_cores.h"

namespace runnel::cuda {
namespace {

constexpr int kValuesInput = 2;
constexpr ProgramInputs kProgramInputs{ProgramInputs::kProduct, 3};

const std::string& only_equation(const Attrs& attrs, std::string_view name) {
  const std::vector<std::string>& equations = attrs.get_strings(name);
  if (equations.size() != 1) fail(Code::kUnimplemented, "the GPU has no kernel for the gradient of attention");
  return equations[0];
}

class Attention {
 public:
  explicit Attention(const KernelSetup& setup)
      : dtype_(setup.dtype),
        scoring_(only_equation(setup.attrs, "scoring")),
        mixing_(only_equation(setup.attrs, "mixing")),
        program_(setup.attrs, PointwiseProgram::kProgram),
        windows_{InputWindow::of(setup.attrs, 0), InputWindow::of(setup.attrs, 1), InputWindow::of(setup.attrs, 2)} {}

  void operator()(KernelContext& context) const {
    const auto plan = plans_.find(context, [&] { return make_plan(context); });
    if (!plan->schedule) return context.decline();
    TermAddresses addresses;
    kProgramInputs.locate(context, program_, addresses);
    const MutableTensorView output = context.allocate_output(0, plan->mixing.shape);
    const bool has_own_products =
        dtype_ == DType::kFloat ? mode_ != MathMode::kTf32 : takes_tensor_cores(context, mode_, dtype_);
    if (plan->form && has_own_products && !mixing_.sums_rows()) {
      const AttentionTensors tensors{dtype_, context.input(query_input()).raw(),
                                     context.input(scoring_.key_input()).raw(), context.input(kValuesInput).raw(),
                                     output.raw()};
      if (attend_compiled(context, plan->scoring, plan->mixing, tensors, *plan->form, addresses)) return;
    }
    run_apart(context, *plan, addresses, output);
  }

 private:
  struct Plan {
    ScoringForm::Layout scoring;
    MixingForm::Layout mixing;
    std::unique_ptr<const ShapedProgram> terms;
    std::optional<ProgramForm> form;
    std::unique_ptr<PointwiseSchedule> schedule;  // null if the shapes are left to the separate ops
  };

  int query_input() const { return 1 - scoring_.key_input(); }

  Plan make_plan(const KernelContext& context) const {
    const auto view_of = [&](int input) {
      const Dims shape = context.input(input).shape();
      return windows_[input] ? windows_[input]->within(shape) : View::whole(shape);
    };
    const auto scoring = scoring_.resolve(view_of(query_input()), view_of(scoring_.key_input()));
    const auto mixing = scoring ? mixing_.resolve(scoring->scores, view_of(kValuesInput)) : std::nullopt;
    if (!scoring || !mixing) return {};
    auto terms = std::make_unique<const ShapedProgram>(kProgramInputs.shaped(context, program_, scoring->scores));
    if ((*terms)[terms->outputs()[0]].shape != scoring->scores) return {};
    std::optional<ProgramForm> form = ProgramForm::of(*terms);
    if (form && form->size() != (*terms)[0].size) form.reset();
    std::unique_ptr<PointwiseSchedule> schedule = device::schedule_pointwise(*terms);
    return {*scoring, *mixing, std::move(terms), std::move(form), std::move(schedule)};
  }

  Operand factor(const KernelContext& context, int input, const SideLayout& layout) const {
    const TensorView whole = context.input(input);
    return {whole.data<char>() + layout.offset * element_size(dtype_), dtype_, whole.size() - layout.offset};
  }

  void run_apart(KernelContext& context, const Plan& plan, TermAddresses& addresses,
                 const MutableTensorView& output) const {
    const Term& scores = (*plan.terms)[0];
    const int weights = plan.terms->outputs()[0];
    addresses[0] = context.scratch_bytes(scores.byte_size());
    addresses[weights] = plan.schedule->may_overwrite(0) ? addresses[0] : context.scratch_bytes(scores.byte_size());
    plan.schedule->allocate_scratch(context, addresses);

    const Dims strides = View::whole(scores.shape).strides;
    const SideLayout& queries = plan.scoring.queries;
    const SideLayout& keys = plan.scoring.keys;
    const SideLayout& values = plan.mixing.factor;
    const int summed = strides.size() - (mixing_.sums_rows() ? 2 : 1);
    Contraction scoring;
    Contraction mixing;
    for (int axis = 0; axis < strides.size(); ++axis) {
      const int64_t size = scores.shape[axis];
      scoring.outer.push_back({size, queries.strides[axis], keys.strides[axis], strides[axis]});
      (axis == summed ? mixing.inner : mixing.outer)
          .push_back({size, strides[axis], values.strides[axis], plan.mixing.output.strides[axis]});
    }
    scoring.inner.push_back({keys.own_size, queries.own_stride, keys.own_stride, 0});
    mixing.outer.push_back({values.own_size, 0, values.own_stride, plan.mixing.output.own_stride});

    const RnTensor target = tensor_at(addresses[0], dtype_, scores.shape, scores.size);
    contract(context, mode_, scoring, factor(context, query_input(), queries),
             factor(context, scoring_.key_input(), keys), MutableTensorView(&target));
    plan.schedule->run(context, addresses);
    contract(context, mode_, mixing, {addresses[weights], dtype_, scores.size}, factor(context, kValuesInput, values),
             output);
  }

  DType dtype_;
  ScoringForm scoring_;
  MixingForm mixing_;
  PointwiseProgram program_;
  std::optional<InputWindow> windows_[kValuesInput + 1];
  MathMode mode_ = math_mode_from_environment();
  ShapeCache<Plan> plans_;
};

}  // namespace

void register_attention_kernels(KernelTable& table) {
  table.add_untyped<Attention>("_Attention").types(DType::kFloat | DType::kHalf | DType::kBfloat16);
}

}  // namespace runnel::cuda
