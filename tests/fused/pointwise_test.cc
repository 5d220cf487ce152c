// _Pointwise gives the bits of its separate ops.
#include <algorithm>
#include <numeric>

#include "fused/fused_kernel.h"
#include "fused/twin_program.h"
#include "graph/defs.h"
#include "graph/op_registry.h"
#include "ops/builtin_ops.h"

namespace runnel::test {
namespace {

constexpr DType kFloatDTypes[] = {DType::kFloat, DType::kHalf, DType::kBfloat16, DType::kDouble};

std::vector<DType> dtypes_in(DTypeSet set) {
  std::vector<DType> dtypes;
  for (int number = 0; number < kDTypeCount; ++number) {
    if (set.contains(static_cast<DType>(number))) dtypes.push_back(static_cast<DType>(number));
  }
  return dtypes;
}

// Some kernels take more dtypes than a graph may give them.
bool schema_allows(std::string_view op, DType dtype) {
  const AttrDef* type = builtin_ops().find(op)->def.find_attr("T");
  return !type || !type->allowed_values || std::ranges::count(type->allowed_values->as_types(), dtype) > 0;
}

class Pointwise : public DeviceTest {
 protected:
  static FusedKernel kernel_for(const TwinProgram& twin) {
    Attrs attrs;
    twin.program.write(attrs, PointwiseProgram::kProgram);
    return {"_Pointwise", attrs, twin.output_dtypes(), device()};
  }

  static void expect_same_bits(TwinProgram& twin) {
    if (twin.program.outputs.empty()) twin.program.outputs = {twin.last()};
    std::string text = cat(twin.program, " on");
    for (const Tensor& input : twin.inputs) text += cat(" ", input.shape());
    SCOPED_TRACE(text);
    EXPECT_EQ(kernel_for(twin).run(twin.inputs), twin.expected());
  }

  static void expect_random_programs(int count, const std::function<Dims(Random&)>& frame) {
    const std::vector<DType> all = dtypes_in(EquatableTypes::kSet);
    for (int seed = 0; seed < count && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      Random random(seed);
      Reference reference;
      TwinProgram twin(reference);
      const DType any = all[random.between(0, std::ssize(all) - 1)];
      const DType first = seed % 3 == 0 ? DType::kFloat : seed % 3 == 1 ? kFloatDTypes[seed / 3 % 4] : any;
      const int64_t stages = random.between(1, seed % 4 == 0 ? PointwiseProgram::kMaxStages : 10);
      twin.grow_at_random(random, frame(random), {first, DType::kFloat, any}, static_cast<int>(stages));
      twin.choose_outputs_at_random(random);
      expect_same_bits(twin);
    }
  }

  int input(TwinProgram& twin, DType dtype, const Dims& shape) {
    return twin.input(random_operand(random_, dtype, shape, true));
  }

  Random random_{1};
};
RUNNEL_ON_EACH_DEVICE(Pointwise);

TEST_P(Pointwise, RandomProgramsOnSmallShapes) {
  expect_random_programs(1200, [](Random& random) {
    Dims frame = Dims::filled(random.between(0, 4), 0);
    for (int64_t& size : frame) size = random.between(0, 30) == 0 ? 0 : random.between(1, 6);
    return frame;
  });
}

TEST_P(Pointwise, RandomProgramsOnManyTiles) {
  expect_random_programs(300, [](Random& random) {
    constexpr int64_t kLengths[] = {3, 20, 64, 127, 128, 255, 256, 300, 768, 1025, 2500, 17000};
    const int64_t length = kLengths[random.between(0, std::ssize(kLengths) - 1)];
    return Dims{random.between(1, 3), random.between(1, 1 + 9000 / length), length};
  });
}

TEST_P(Pointwise, RandomProgramsOnManyAxes) {
  expect_random_programs(60, [](Random& /*random*/) { return Dims::filled(12, 2); });
}

TEST_P(Pointwise, EveryFormulaChainsInEveryDType) {
  for (const FormulaRow& row : kFormulaRows) {
    for (const DType dtype : dtypes_in(row.dtypes)) {
      const std::vector<DType> operand_dtypes(operand_count(row.form), dtype);
      const bool divides = row.name.ends_with("Div") || row.name.ends_with("Mod") || row.name == "Pow";
      ASSERT_EQ(PointwiseProgram::can_hold(row.name, {}, operand_dtypes, dtype), !(divides && is_integer(dtype)));
      if ((divides && is_integer(dtype)) || !schema_allows(row.name, dtype)) continue;
      Reference reference;
      TwinProgram twin(reference);
      const int condition = input(twin, DType::kBool, {});
      std::vector<int> operands;
      for (size_t k = 0; k < operand_dtypes.size(); ++k) {
        const int x = input(twin, dtype, k == 1 && row.form == OperandForm::kBias ? Dims{37} : Dims{2, 37});
        operands.push_back(twin.stage("SelectV2", {condition, x, x}));
      }
      Attrs attrs;
      if (row.name == "Complex" && dtype == DType::kDouble) attrs.set("Tout", DType::kComplex128);
      if (row.dtypes.bits == ComplexTypes::kSet.bits && row.name != "Conj") attrs.set("Tout", real_dtype(dtype));
      const int result = twin.stage(row.name, operands, attrs);
      twin.stage("SelectV2", {condition, result, result});
      expect_same_bits(twin);
    }
  }
}

TEST_P(Pointwise, EveryCastChains) {
  for (const DType from : dtypes_in(EquatableTypes::kSet)) {
    for (const DType to : dtypes_in(EquatableTypes::kSet)) {
      if (from == to) continue;
      Reference reference;
      TwinProgram twin(reference);
      const int there = twin.cast(input(twin, from, {70}), to);
      twin.program.outputs = {twin.cast(there, from), there};
      expect_same_bits(twin);
    }
  }
}

TEST_P(Pointwise, EverySpellingOfANormIsOneProgram) {
  enum Spelling { kMoments, kNegatedMean, kCentred, kMeanOfSquares, kRootMeanSquare, kSpeltSoftmax, kSpellingCount };
  for (const DType dtype : kFloatDTypes) {
    for (const Dims& shape : {Dims{1, 96}, Dims{70, 5}, Dims{3, 5, 768}, Dims{3, 2500}, Dims{2, 20000}}) {
      for (int spelling = 0; spelling < kSpellingCount; ++spelling) {
        Reference reference;
        TwinProgram twin(reference);
        const DType wide = dtype == DType::kDouble ? dtype : DType::kFloat;
        const auto widened = [&](int value) { return dtype == wide ? value : twin.cast(value, wide); };
        const auto op = [&](const char* name, auto... operands) { return twin.stage(name, {operands...}); };
        const auto mean_of = [&](int value) { return twin.row_stage("Mean", value); };
        const int first = input(twin, dtype, shape);
        const int residual = op("AddV2", first, twin.input(random_.tensor(dtype, shape)));
        const int x = widened(residual);
        const int scale = widened(twin.input(random_.tensor(dtype, {shape.back()})));
        const int offset = twin.input(random_.tensor(wide, {shape.back()}));
        const int epsilon = twin.input(Tensor::from_number(1e-3, wide));
        const auto root_of = [&](int variance) { return op("Rsqrt", op("AddV2", variance, epsilon)); };
        const int mean = mean_of(x);
        if (spelling == kMoments || spelling == kNegatedMean) {
          const int factor = op("Mul", root_of(mean_of(op("SquaredDifference", x, mean))), scale);
          const int shift = spelling == kMoments ? op("Sub", offset, op("Mul", mean, factor))
                                                 : op("AddV2", op("Mul", op("Neg", mean), factor), offset);
          op("AddV2", op("Mul", x, factor), shift);
        } else if (spelling == kCentred || spelling == kMeanOfSquares) {
          const int centred = op("Sub", x, mean);
          const int squares = mean_of(op("Square", spelling == kCentred ? centred : x));
          const int root = root_of(spelling == kCentred ? squares : op("Sub", squares, op("Square", mean)));
          op("AddV2", op("Mul", op("Mul", centred, root), scale), offset);
        } else if (spelling == kRootMeanSquare) {
          op("Mul", op("Mul", x, root_of(mean_of(op("Square", x)))), scale);
        } else {
          const int exponential = op("Exp", op("Sub", x, twin.row_stage("Max", x)));
          op("RealDiv", exponential, twin.row_stage("Sum", exponential));
        }
        twin.program.outputs = {dtype == wide ? twin.last() : twin.cast(twin.last(), dtype)};
        expect_same_bits(twin);
        twin.program.outputs.push_back(residual);
        expect_same_bits(twin);
      }
    }
  }
}

TEST_P(Pointwise, ABatchNormIsAStage) {
  for (const DType dtype : {DType::kFloat, DType::kHalf}) {
    for (const char* format : {"NHWC", "NCHW"}) {
      Reference reference;
      TwinProgram twin(reference);
      std::vector<int> operands = {input(twin, dtype, {2, 5, 3, 5})};
      for (int i = 0; i < 4; ++i) operands.push_back(twin.input(random_.tensor(DType::kFloat, {5}, 0.5, 2)));
      twin.stage("Tanh", {twin.stage("FusedBatchNormV3", operands, {{"is_training", false}, {"data_format", format}})});
      expect_same_bits(twin);
      twin.inputs[0] = random_.tensor(dtype, {2, 5, 5});
      EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"rank 4"}, [&] { kernel_for(twin).run(twin.inputs); }));
    }
  }
}

TEST_P(Pointwise, MoreLiveValuesThanRegisters) {
  Reference reference;
  TwinProgram twin(reference);
  std::vector<int> held = {twin.stage("Sigmoid", {input(twin, DType::kFloat, {3000})})};
  while (held.size() < 15) held.push_back(twin.stage("Erfc", {held.back()}));
  for (const int value : held) twin.stage("Sub", {value, twin.last()});
  expect_same_bits(twin);
}

// A card cuts these into launches in other ways than small ones.
TEST_P(Pointwise, MillionsOfElements) {
  for (const DType dtype : {DType::kHalf, DType::kFloat}) {
    Reference reference;
    TwinProgram twin(reference);
    const int x = twin.stage("AddV2", {input(twin, dtype, {4096, 1}), input(twin, dtype, {2049})});
    const int y = twin.stage("Relu", {x});
    twin.program.outputs = {twin.stage("Mul", {y, twin.stage("Rsqrt", {input(twin, dtype, {4096, 1})})}), y};
    expect_same_bits(twin);
  }
}

// A card looks the results up in a table, unless another tensor takes part.
TEST_P(Pointwise, ACostlyFunctionOfEveryHalfValue) {
  constexpr int64_t kCount = (int64_t{1} << 21) + 3;
  for (const DType dtype : {DType::kHalf, DType::kBfloat16}) {
    for (const Dims& factors : {Dims{}, Dims{kCount}}) {
      Tensor halves = random_operand(random_, dtype, {kCount}, false);
      std::iota(halves.data<uint16_t>(), halves.data<uint16_t>() + kCount, uint16_t{0});
      Reference reference;
      TwinProgram twin(reference);
      const int factor = twin.input(random_operand(random_, dtype, factors, false));
      const int x = twin.input(halves);
      const int tail = twin.stage("Erfc", {twin.stage("Mul", {x, factor})});
      twin.stage("Mul", {x, twin.stage("Pow", {twin.stage("Softplus", {x}), tail})});
      expect_same_bits(twin);
    }
  }
}

TEST_P(Pointwise, OneKernelServesChangingShapesAndRefusesBadOnes) {
  Reference reference;
  TwinProgram twin(reference);
  const int sum = twin.stage("AddV2", {twin.input(floats({2}, {1, 2})), twin.input(floats({2}, {3, 4}))});
  twin.program.outputs = {twin.row_stage("Sum", sum)};
  const FusedKernel kernel = kernel_for(twin);
  EXPECT_EQ(kernel.run(twin.inputs)[0], floats({1}, {10}));
  EXPECT_EQ(kernel.run({floats({2, 1}, {1, 2}), floats({2}, {3, 4})})[0], floats({2, 1}, {9, 11}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"Incompatible shapes"}, [&] {
    kernel.run({floats({2}, {1, 2}), floats({3}, {1, 2, 3})});
  }));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"last axis"}, [&] {
    kernel.run({floats({}, {1}), floats({}, {1})});
  }));
  EXPECT_EQ(kernel.run({floats({2, 0}, {}), floats({}, {3})})[0], floats({2, 1}, {0, 0}));
}

TEST(PointwiseProgram, LeavesOutWhatItCannotDo) {
  const auto holds = [](const char* op, const Attrs& attrs, std::vector<DType> inputs, DType output) {
    return PointwiseProgram::can_hold(op, attrs, inputs, output);
  };
  EXPECT_FALSE(holds("Add", {}, {DType::kString, DType::kString}, DType::kString));
  EXPECT_FALSE(holds("Cast", {{"Truncate", true}}, {DType::kFloat}, DType::kHalf));
  EXPECT_TRUE(holds("Cast", {{"Truncate", true}}, {DType::kHalf}, DType::kFloat));
  EXPECT_FALSE(holds("Equal", {{"incompatible_shape_error", false}}, {DType::kInt32, DType::kInt32}, DType::kBool));
  EXPECT_FALSE(holds("Real", {}, {DType::kComplex64}, DType::kDouble));
  EXPECT_FALSE(holds("Softmax", {}, {DType::kFloat}, DType::kFloat));
  EXPECT_FALSE(PointwiseProgram::can_hold_row_stage("Mean", DType::kInt32));
}

TEST(PointwiseProgram, PrintsAndSurvivesItsAttributes) {
  PointwiseProgram program;
  const int x = program.add_input(DType::kHalf);
  const int square = program.add_stage("Mul", {}, {{x, x}}, DType::kHalf);
  program.outputs = {program.add_stage("Cast", {}, {{square}}, DType::kFloat), square};
  Attrs attrs;
  program.write(attrs, PointwiseProgram::kEpilogue);
  EXPECT_EQ(cat(PointwiseProgram(attrs, PointwiseProgram::kEpilogue)),
            "(%0: half) %1 = Mul(%0, %0); %2: float = Cast(%1) -> %2, %1");
  EXPECT_TRUE(PointwiseProgram(attrs, PointwiseProgram::kProgram).empty());
}

}  // namespace
}  // namespace runnel::test
