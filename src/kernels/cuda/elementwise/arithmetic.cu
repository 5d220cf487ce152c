// Element-wise arithmetic, and the variable updates that are element-wise arithmetic in place.
#include "backend/kernel_table.h"
#include "geometry/broadcast.h"
#include "kernels/cuda/elementwise/map.cuh"
#include "numerics/optimizers.h"

namespace runnel::cuda {
namespace {

namespace element = numerics::element;

// Narrow and unsigned integers are rare on a card, and every type adds to the build time.
using OrderedTypes = Join<FloatTypes, IndexTypes>;
using ArithmeticTypes = Join<InexactTypes, IndexTypes>;

// Checks a resource variable, about which the graph could promise nothing, against the tensor that updates it.
MutableTensorView checked_variable(const KernelContext& context, TensorView update) {
  const MutableTensorView variable = context.variable(0);
  require(variable.dtype() == update.dtype(), "the variable has dtype ", variable.dtype(), ", but the op has ",
          update.dtype());
  require(variable.shape() == update.shape(), "the variable has shape ", variable.shape(), ", but its update has ",
          update.shape());
  return variable;
}

template <class Formula>
struct KernelsOf {
  template <class T>
  struct Unary {
    void operator()(KernelContext& context) const {
      const TensorView x = context.input(0);
      map<T>(context, Widened<T, Formula>(), kUnguarded, context.allocate_output(0, x.shape()), x);
    }
  };

  template <class T>
  struct Binary {
    void operator()(KernelContext& context) const {
      const TensorView x = context.input(0);
      const TensorView y = context.input(1);
      map<T>(context, Widened<T, Formula>(), kUnguarded,
             context.allocate_output(0, broadcast_dims(x.shape(), y.shape())), x, y);
    }
  };

  template <class T>
  struct Update {
    void operator()(KernelContext& context) const {
      const MutableTensorView variable = checked_variable(context, context.input(1));
      map<T>(context, Widened<T, Formula>(), run_guard(context), variable, variable, context.input(1));
    }
  };
};

struct DescentStep {
  template <class V>
  __device__ __forceinline__ V operator()(V variable, V rate, V grad) const {
    V slots[] = {variable};
    const V scalars[] = {rate};
    numerics::optimizer::GradientDescent::step(slots, grad, scalars, false);
    return slots[0];
  }
};

template <class T>
struct GradientDescent {
  void operator()(KernelContext& context) const {
    const MutableTensorView variable = checked_variable(context, context.input(2));
    map<T>(context, Widened<T, DescentStep>(), run_guard(context), variable, variable,
           context.input(1).require_rank(0, "alpha"), context.input(2));
  }
};

template <class Formula, class TypeList>
void add_unary(KernelTable& table, const char* op) {
  table.add<KernelsOf<Formula>::template Unary, TypeList>(op).in_place({0});
}

template <class Formula, class TypeList>
void add_binary(KernelTable& table, const char* op) {
  table.add<KernelsOf<Formula>::template Binary, TypeList>(op).in_place({0, 1});
}

template <class Formula>
void add_update(KernelTable& table, const char* reference_op, const char* resource_op) {
  table.add<KernelsOf<Formula>::template Update, ArithmeticTypes>(reference_op).updates({0});
  table.add<KernelsOf<Formula>::template Update, ArithmeticTypes>(resource_op).typed_by("dtype").updates({0});
}

}  // namespace

void register_arithmetic_kernels(KernelTable& table) {
  add_unary<element::Neg, ArithmeticTypes>(table, "Neg");
  add_unary<element::Sqrt, InexactTypes>(table, "Sqrt");
  add_unary<element::Conj, ComplexTypes>(table, "Conj");
  for (const char* op : {"Add", "AddV2"}) add_binary<element::Add, ArithmeticTypes>(table, op);
  add_binary<element::Sub, ArithmeticTypes>(table, "Sub");
  add_binary<element::Mul, ArithmeticTypes>(table, "Mul");
  for (const char* op : {"Div", "RealDiv"}) add_binary<element::Div, InexactTypes>(table, op);
  add_binary<element::Maximum, OrderedTypes>(table, "Maximum");
  add_binary<element::Minimum, OrderedTypes>(table, "Minimum");

  add_update<element::Add>(table, "AssignAdd", "AssignAddVariableOp");
  add_update<element::Sub>(table, "AssignSub", "AssignSubVariableOp");
  for (const char* op : {"ApplyGradientDescent", "ResourceApplyGradientDescent"}) {
    table.add<GradientDescent, InexactTypes>(op).updates({0});
  }
}

}  // namespace runnel::cuda
