// The ops that have a GPU kernel, on awkward values and sizes. On the GPU, `run` also compares every result
// with the CPU's bits; the CPU's own values are checked by each op family's suite.
#include <algorithm>
#include <cmath>
#include <limits>

#include "geometry/broadcast.h"
#include "geometry/elementwise.h"
#include "graph/defs.h"
#include "graph/op_registry.h"
#include "ops/builtin_ops.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

constexpr DType kArithmeticDTypes[] = {DType::kFloat,     DType::kDouble,     DType::kHalf,  DType::kBfloat16,
                                       DType::kComplex64, DType::kComplex128, DType::kInt32, DType::kInt64};

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kSpecial[] = {0, -0.0, 3e-7, 1e-40, -1e-310, 65504, -3e38, 1e300, 1e19, kInfinity, -kInfinity, kNan};

class SameBits : public DeviceTest {
 protected:
  // A third of the inexact values are zeros, subnormals, extremes, infinities or NaNs.
  Tensor awkward(DType dtype, const Dims& shape) {
    if (dtype == DType::kBool) return random_.tensor(dtype, shape, 0, 2);
    const Tensor plain = random_.tensor(dtype, shape, UnsignedTypes::kSet.contains(dtype) ? 0 : -100, 100);
    if (!is_inexact(dtype)) return plain;
    std::vector<double> values = numbers(plain);
    for (double& value : values) {
      if (random_.between(0, 2) == 0) value = kSpecial[random_.between(0, std::ssize(kSpecial) - 1)];
    }
    return tensor(dtype, shape, values);
  }

  // The values at which functions have their special cases, with either sign.
  Tensor edge_cases(DType dtype, const Dims& shape) {
    constexpr double kEdges[] = {0, 1, 2, 1e30, kInfinity, kNan};
    std::vector<double> values(element_count(shape) * (is_complex(dtype) ? 2 : 1));
    for (double& value : values) {
      value = std::copysign(kEdges[random_.between(0, std::ssize(kEdges) - 1)], random_.uniform());
    }
    return tensor(dtype, shape, values);
  }

  Random random_{11};
};
RUNNEL_ON_EACH_DEVICE(SameBits);

TEST_P(SameBits, UnaryOps) {
  for (const DType dtype : kArithmeticDTypes) {
    const Tensor x = awkward(dtype, {1027});
    SCOPED_TRACE(cat(dtype));
    EXPECT_EQ(run("Neg", {run("Neg", {x})}), x);
    EXPECT_EQ(run("ZerosLike", {x}), Tensor::zeros(dtype, x.shape()));
    EXPECT_EQ(run("OnesLike", {x}), run("Fill", {Tensor::from_ints(x.shape()), Tensor::from_number(1, dtype)}));
  }
}

TEST_P(SameBits, SumsOfSeveralTerms) {
  for (const DType dtype : kArithmeticDTypes) {
    SCOPED_TRACE(cat(dtype));
    const Tensor x = awkward(dtype, {4099});
    const Tensor y = awkward(dtype, {4099});
    EXPECT_EQ(run("AddN", {x, y}), run("AddV2", {x, y}));
    run("AddN", {awkward(dtype, {64}), awkward(dtype, {64}), awkward(dtype, {64}), awkward(dtype, {64})});
  }
}

struct FormulaOp {
  std::string_view name;
  OperandForm form;
  DTypeSet dtypes;
};

#define RUNNEL_SCALAR_OP(op, Formula, form, TypeList, cost) {#op, OperandForm::form, TypeList::kSet},
#define RUNNEL_VECTOR_OP RUNNEL_SCALAR_OP
constexpr FormulaOp kFormulaOps[] = {
#include "numerics/elementwise_ops.def"
};
#undef RUNNEL_VECTOR_OP
#undef RUNNEL_SCALAR_OP

bool schema_takes(std::string_view op, DType dtype) {
  const AttrDef* attr = builtin_ops().find(op)->def.find_attr("T");
  return !attr || !attr->allowed_values || std::ranges::count(attr->allowed_values->as_types(), dtype) > 0;
}

TEST_P(SameBits, EveryFormula) {
  const Dims shape{3, 185};
  for (const auto& [op, form, dtypes] : kFormulaOps) {
    for (int value = 1; value < kDTypeCount; ++value) {
      const auto dtype = static_cast<DType>(value);
      if (!dtypes.contains(dtype) || !schema_takes(op, dtype)) continue;
      SCOPED_TRACE(cat(op, ' ', dtype));
      std::vector<Tensor> inputs;
      for (int i = 0; i < operand_count(form); ++i) {
        inputs.push_back(awkward(dtype, i == 1 && form == OperandForm::kBias ? shape.slice(1) : shape));
      }
      if (is_integer(dtype) && (op == "Pow" || op.ends_with("Div") || op.ends_with("Mod"))) {
        inputs[1] = random_.tensor(dtype, shape, 1, 20);
      }
      Attrs attrs;
      if (op == "Complex") attrs.set("Tout", dtype == DType::kFloat ? DType::kComplex64 : DType::kComplex128);
      if (op == "Real" || op == "Imag" || op == "Angle" || op == "ComplexAbs") attrs.set("Tout", real_dtype(dtype));
      EXPECT_EQ(run(op, inputs, attrs).shape(), shape);
      if (!is_inexact(dtype)) continue;
      for (Tensor& input : inputs) input = edge_cases(dtype, input.shape());
      EXPECT_EQ(run(op, inputs, attrs).shape(), shape);
      // Most functions do their real work near zero.
      for (Tensor& input : inputs) input = random_.tensor(dtype, input.shape(), -1.5, 3);
      EXPECT_EQ(run(op, inputs, attrs).shape(), shape);
    }
  }
}

TEST_P(SameBits, ViewsThatStartAnywhere) {
  constexpr int64_t kLength = 1024;
  for (const DType dtype : {DType::kFloat, DType::kHalf, DType::kInt64}) {
    const Tensor whole = awkward(dtype, {kLength + 1});
    const auto evaluate = [&](const std::string& on) {
      TestGraph graph(on);
      const Value fed = graph.placeholder(dtype);
      // The view is the only holder of its buffer, so an op may also write its result there.
      const Value view = graph.op("Slice", {-fed, graph.ints({1}), graph.ints({kLength})});
      const Value sum = graph.op("AddN", {view, graph.op("Abs", {view})});
      const Value chosen = graph.op("SelectV2", {graph.op("Less", {view, sum}), view, sum});
      return graph.fetch(graph.op("SquaredDifference", {view, chosen}), {{fed, whole}});
    };
    EXPECT_EQ(evaluate(device()), evaluate(kCpu)) << cat(dtype);
  }
}

TEST_P(SameBits, Broadcasts) {
  for (int trial = 0; trial < 64; ++trial) {
    Dims shapes[2];
    for (int64_t axis = random_.between(0, 5); axis > 0; --axis) {
      const int64_t size = axis == 1 && trial % 3 != 0 ? 8 * random_.between(0, 3) : random_.between(2, 5);
      for (Dims& shape : shapes) shape.push_back(random_.between(0, 2) == 0 ? 1 : size);
    }
    shapes[trial % 2] = shapes[trial % 2].slice(static_cast<int>(random_.between(0, shapes[0].size() / 2)));
    const DType dtype = kArithmeticDTypes[random_.between(0, 7)];
    for (const char* op : {"Sub", "SquaredDifference"}) {
      EXPECT_EQ(run(op, {awkward(dtype, shapes[0]), awkward(dtype, shapes[1])}).shape(),
                broadcast_dims(shapes[0], shapes[1]));
    }
  }
}

TEST_P(SameBits, Casts) {
  constexpr DTypeSet kCastTypes = NumericTypes::kSet | DType::kBool;
  for (int from = 0; from < kDTypeCount; ++from) {
    for (int to = 0; to < kDTypeCount; ++to) {
      const auto source = static_cast<DType>(from);
      const auto target = static_cast<DType>(to);
      if (!kCastTypes.contains(source) || !kCastTypes.contains(target)) continue;
      SCOPED_TRACE(cat(source, " to ", target));
      const Tensor x = awkward(source, {203});
      EXPECT_EQ(run("Cast", {x}, {{"DstT", target}}).dtype(), target);
      if (is_inexact(source) && is_inexact(target)) run("Cast", {x}, {{"DstT", target}, {"Truncate", true}});
    }
  }
}

TEST_P(SameBits, EveryHalfIsWidenedAndRounded) {
  std::vector<uint16_t> patterns(1 << 16);
  for (size_t i = 0; i < patterns.size(); ++i) patterns[i] = static_cast<uint16_t>(i);
  for (const DType dtype : {DType::kHalf, DType::kBfloat16}) {
    const Tensor all = Tensor::from_bytes(dtype, {1 << 16}, patterns.data());
    const Tensor wide = run("Cast", {all}, {{"DstT", DType::kFloat}});
    const Tensor scaled = run("Mul", {wide, floats({}, {0.75})});
    EXPECT_EQ(run("Mul", {all, Tensor::from_number(0.75, dtype)}), run("Cast", {scaled}, {{"DstT", dtype}}));
  }
}

TEST_P(SameBits, Gathers) {
  for (const DType dtype : {DType::kUint8, DType::kHalf, DType::kFloat, DType::kComplex64, DType::kComplex128}) {
    for (const int64_t width : {1, 3, 4}) {
      const Tensor params = awkward(dtype, {2, 3, 5, width});
      const Tensor indices = random_.tensor(width == 1 ? DType::kInt64 : DType::kInt32, {2, 4, 2}, 0, 2);
      EXPECT_EQ(run("Gather", {params, indices}).shape(), (Dims{2, 4, 2, 3, 5, width}));
      EXPECT_EQ(run("GatherV2", {params, indices, ints({}, {2})}, {{"batch_dims", 1}}).shape(),
                (Dims{2, 3, 4, 2, width}));
      EXPECT_EQ(run("GatherV2", {params, indices, ints({}, {-2})}).shape(), (Dims{2, 3, 2, 4, 2, width}));
      EXPECT_EQ(run("GatherNd", {params, indices}).shape(), (Dims{2, 4, 5, width}));
    }
  }
  const Tensor square = floats({2, 2}, {1, 2, 3, 4});
  EXPECT_EQ(run("GatherNd", {square, ints({2, 0}, {})}), floats({2, 2, 2}, {1, 2, 3, 4, 1, 2, 3, 4}));
  EXPECT_EQ(run("GatherNd", {square, ints({2, 2}, {1, 2, 1, 0})}, {{"bad_indices_policy", "IGNORE"}}),
            floats({2}, {0, 3}));
}

}  // namespace
}  // namespace runnel::test
