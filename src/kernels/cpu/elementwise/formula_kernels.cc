// The kernels of numerics/elementwise_ops.def, and the forms of Add and Equal for strings.
#include <string>

#include "backend/kernel_table.h"
#include "base/tstring.h"
#include "kernels/common/elementwise.h"
#include "kernels/cpu/elementwise/apply.h"

namespace runnel::cpu {
namespace {

std::string_view string_at(const ElementRun& run, int64_t index) {
  return static_cast<const TString*>(run.data)[index * run.step].view();
}

void concatenate_strings(const ElementRun* operands, void* output, int64_t count, float /*parameter*/) {
  std::string joined;
  for (int64_t i = 0; i < count; ++i) {
    joined.assign(string_at(operands[0], i)).append(string_at(operands[1], i));
    static_cast<TString*>(output)[i] = joined;
  }
}

template <bool kWhenEqual>
void compare_strings(const ElementRun* operands, void* output, int64_t count, float /*parameter*/) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<bool*>(output)[i] = (string_at(operands[0], i) == string_at(operands[1], i)) == kWhenEqual;
  }
}

// The body is null for an op that does not take strings.
ElementLoop string_loop(std::string_view op) {
  ElementLoop loop{.operand_count = 2, .operand_dtypes = {DType::kString, DType::kString}, .cost = 40};
  loop.result_dtype = op == "Add" ? DType::kString : DType::kBool;
  if (op == "Add") loop.code.body = &concatenate_strings;
  if (op == "Equal") loop.code.body = &compare_strings<true>;
  if (op == "NotEqual") loop.code.body = &compare_strings<false>;
  return loop;
}

class FormulaKernel {
 public:
  FormulaKernel(const KernelSetup& setup, const FormulaOp* op)
      : loop_(setup.dtype == DType::kString
                  ? string_loop(setup.op)
                  : make_loop(*op, has_type_attribute(op->dtypes) ? setup.dtype : DType::kBool, setup.attrs)),
        form_(form_for_node(op->form, setup.attrs)),
        mismatch_answer_(answer_for_mismatch(setup)) {}

  void operator()(KernelContext& context) const {
    if (mismatch_answer_ && !may_broadcast(context.input(0).shape(), context.input(1).shape())) {
      *context.allocate_output(0, {}).data<bool>() = *mismatch_answer_;
      return;
    }
    apply_to_inputs(context, loop_, form_);
  }

 private:
  ElementLoop loop_;
  OperandForm form_;
  std::optional<bool> mismatch_answer_;
};

}  // namespace

void register_formula_kernels(KernelTable& table) {
  for (const FormulaOp& op : formula_ops()) {
    KernelRowBuilder row = table.add_untyped<FormulaKernel>(op.name, &op);
    if (has_type_attribute(op.dtypes))
      row.types(string_loop(op.name).code.body ? op.dtypes | DType::kString : op.dtypes);
    if (operand_count(op.form) == 1) {
      row.in_place({0});
    } else {
      row.in_place({0, 1});
    }
  }
}

}  // namespace runnel::cpu
