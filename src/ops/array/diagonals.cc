// Reading and writing the diagonals of matrices.
#include "geometry/diagonals.h"

#include "ops/array/rules.h"

namespace runnel {
namespace {

// The first version of each op has no `k`, and means the main diagonal.
std::optional<DiagonalBand> band_at(const ShapeContext& context, int input) {
  const std::optional<Dims> k = input < context.input_count() ? context.ints(input) : Dims{0};
  return k ? std::optional(DiagonalBand(*k)) : std::nullopt;
}

// The third version of an op, on the band of the forward op, which has it as input `k`.
Value on_same_band(GradientContext& g, std::string_view op, std::vector<Value> inputs, int k) {
  const DType dtype = inputs[0].dtype();
  inputs.push_back(k < g.input_count() ? g.input(k) : g.scalar_int(0));
  if (op == "MatrixDiagPartV3") inputs.push_back(g.scalar(0, dtype));
  return g.op(op, inputs, {{"align", g.attrs().get_string_or("align", "LEFT_LEFT")}});
}

void matrix_diag_shape(ShapeContext& context) {
  const std::optional<DiagonalBand> band = band_at(context, 1);
  if (!band || !context.input(0).has_rank()) return;
  const auto size = [&](int input) { return input < context.input_count() ? context.scalar_int(input) : -1; };
  Dims packed = context.input(0).dims();
  // Given one unknown size, the other cannot be worked out from the diagonals' length.
  if (!packed.empty() && (!size(2) || !size(3))) packed.back() = kUnknownDim;
  context.set_output(0, band->matrices_shape(packed, size(2).value_or(-1), size(3).value_or(-1)));
}

void matrix_diag_gradient(GradientContext& g) {
  g.set(0, on_same_band(g, "MatrixDiagPartV3", {g.grad()}, 1));
  set_filler_gradient(g, 4, 0);
}

void matrix_diag_part_shape(ShapeContext& context) {
  const std::optional<DiagonalBand> band = band_at(context, 1);
  if (band && context.input(0).has_rank()) context.set_output(0, band->packed_shape(context.input(0).dims()));
}

void matrix_diag_part_gradient(GradientContext& g) {
  g.set(0, on_same_band(g, "MatrixSetDiagV3", {g.zeros_like(g.input(0)), g.grad()}, 1));
  set_filler_gradient(g, 2, 0);
}

void matrix_set_diag_gradient(GradientContext& g) {
  if (g.wants(0)) g.set(0, on_same_band(g, "MatrixSetDiagV3", {g.grad(), g.zeros_like(g.input(1))}, 2));
  if (g.wants(1)) g.set(1, on_same_band(g, "MatrixDiagPartV3", {g.grad()}, 2));
}

void diag_shape(ShapeContext& context) { context.set_output(0, context.input(0).followed_by(context.input(0))); }

void diag_part_shape(ShapeContext& context) {
  if (context.input(0).has_rank()) context.set_output(0, half_shape(context.input(0).dims()));
}

void diag_gradient(GradientContext& g) { g.set(0, g.op(g.op_type() == "Diag" ? "DiagPart" : "Diag", {g.grad()})); }

void band_part_gradient(GradientContext& g) { g.set(0, g.op("MatrixBandPart", {g.grad(), g.input(1), g.input(2)})); }

}  // namespace

#define RUNNEL_ALIGN "align: string in {'LEFT_RIGHT', 'RIGHT_LEFT', 'LEFT_LEFT', 'RIGHT_RIGHT'} = 'RIGHT_LEFT']"

void register_diagonal_ops(OpRegistry& ops) {
  ops.add("MatrixDiag(diagonal: T) -> (output: T) [T: type]", matrix_diag_shape, matrix_diag_gradient);
  ops.add(
      "MatrixDiagV2(diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T) -> (output: T) "
      "[T: type]",
      matrix_diag_shape, matrix_diag_gradient);
  ops.add(
      "MatrixDiagV3(diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T) -> (output: T) "
      "[T: type, " RUNNEL_ALIGN,
      matrix_diag_shape, matrix_diag_gradient);
  ops.add("MatrixDiagPart(input: T) -> (diagonal: T) [T: type]", matrix_diag_part_shape, matrix_diag_part_gradient);
  ops.add("MatrixDiagPartV2(input: T, k: int32, padding_value: T) -> (diagonal: T) [T: type]", matrix_diag_part_shape,
          matrix_diag_part_gradient);
  ops.add(
      "MatrixDiagPartV3(input: T, k: int32, padding_value: T) -> (diagonal: T) "
      "[T: type, " RUNNEL_ALIGN,
      matrix_diag_part_shape, matrix_diag_part_gradient);
  ops.add("MatrixSetDiag(input: T, diagonal: T) -> (output: T) [T: type]", same_shape, matrix_set_diag_gradient);
  ops.add("MatrixSetDiagV2(input: T, diagonal: T, k: int32) -> (output: T) [T: type]", same_shape,
          matrix_set_diag_gradient);
  ops.add(
      "MatrixSetDiagV3(input: T, diagonal: T, k: int32) -> (output: T) "
      "[T: type, " RUNNEL_ALIGN,
      same_shape, matrix_set_diag_gradient);
  ops.add("Diag(diagonal: T) -> (output: T) [T: type in {floats, complexes, index}]", diag_shape, diag_gradient);
  ops.add("DiagPart(input: T) -> (diagonal: T) [T: type in {floats, complexes, index}]", diag_part_shape,
          diag_gradient);
  ops.add(
      "MatrixBandPart(input: T, num_lower: Tindex, num_upper: Tindex) -> (band: T) "
      "[T: type, Tindex: type in {index} = int64]",
      same_shape, band_part_gradient);
}

}  // namespace runnel
