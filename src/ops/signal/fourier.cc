// FFT, IFFT, RFFT and IRFFT over the last one, two or three axes.
#include "geometry/signal.h"
#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

int axis_count(std::string_view op) { return op.ends_with("3D") ? 3 : op.ends_with("2D") ? 2 : 1; }
bool is_inverse(std::string_view op) { return op.starts_with('I'); }
std::string opposite(const std::string& op) { return is_inverse(op) ? op.substr(1) : 'I' + op; }

void complex_transform_shape(ShapeContext& context) {
  const PartialShape& input = context.input(0);
  const int axes = axis_count(context.op());
  require(!input.has_rank() || input.rank() >= axes, "the input must have rank ", axes, " or more, but has shape ",
          input);
  context.set_output(0, input);
}

void real_transform_shape(ShapeContext& context) {
  const int axes = axis_count(context.op());
  context.input(1).merged_with(Dims{axes});
  if (!context.input(0).has_rank()) return;
  const Dims& input = context.input(0).dims();
  const Dims lengths = context.shape_from(1).with_rank(axes).dims();
  context.set_output(0, is_inverse(context.op()) ? signal_shape(input, lengths) : half_spectrum_shape(input, lengths));
}

Value product_as(Scope& scope, const Value& sizes, DType dtype) {
  return scope.op("Prod", {scope.cast(sizes, real_dtype(dtype)), scope.scalar_int(0)});
}

// The adjoint of a transform is its opposite, but for the inverse's division by the number of points.
void complex_transform_gradient(GradientContext& g) {
  const DType dtype = g.output().dtype();
  const Value points = product_as(g, g.tail(g.shape_of(g.input(0)), -axis_count(g.op_type())), dtype);
  const Value factor = is_inverse(g.op_type()) ? 1.0 / points : points;
  g.set(0, g.op(opposite(g.op_type()), {g.grad()}) * g.cast(factor, dtype));
}

// Undoes the cutting or padding of the input to fft_length.
Value fit_like(Scope& scope, const Value& value, const Value& model) {
  const Value shape = scope.shape_of(model);
  const Value none = scope.zeros_like(shape);
  const Value missing = scope.op("Maximum", {shape - scope.shape_of(value), none});
  const Value padded = scope.op("Pad", {value, scope.op("Pack", {none, missing}, {{"axis", 1}})});
  return scope.op("Slice", {padded, none, shape});
}

// The same, with each bin weighted by how many of the full spectrum's it stands for.
void real_transform_gradient(GradientContext& g) {
  const bool inverse = is_inverse(g.op_type());
  const DType complex = g.attrs().get_type("Tcomplex");
  const DType real = real_dtype(complex);
  const Value lengths = g.input(1);
  const auto transform = [&](const Value& value) {
    return g.op(opposite(g.op_type()), {value, lengths}, g.attrs().subset({"Treal", "Tcomplex"}));
  };
  const Value spectrum = inverse ? transform(g.grad()) : g.grad();

  const Value bins = g.op("Range", {g.scalar_int(0), g.element(g.shape_of(spectrum), -1), g.scalar_int(1)});
  const Value is_own_mirror = g.op("Equal", {g.op("FloorMod", {bins + bins, g.element(lengths, -1)}), g.scalar_int(0)});
  const Value copies = g.select(is_own_mirror, g.scalar(1, real), g.scalar(2, real));
  const Value points = product_as(g, lengths, real);
  const Value weighted = spectrum * g.cast(inverse ? copies / points : points / copies, complex);
  g.set(0, fit_like(g, inverse ? weighted : transform(weighted), g.input(0)));
}

}  // namespace

void register_fourier_ops(OpRegistry& registry) {
  registry.add(
      "FFT|FFT2D|FFT3D|IFFT|IFFT2D|IFFT3D(input: Tcomplex) -> (output: Tcomplex) "
      "[Tcomplex: type in {complexes} = complex64]",
      complex_transform_shape, complex_transform_gradient);
  registry.add(
      "RFFT|RFFT2D|RFFT3D(input: Treal, fft_length: int32) -> (output: Tcomplex) "
      "[Treal: type in {float, double} = float, Tcomplex: type in {complexes} = complex64]",
      real_transform_shape, real_transform_gradient);
  registry.add(
      "IRFFT|IRFFT2D|IRFFT3D(input: Tcomplex, fft_length: int32) -> (output: Treal) "
      "[Treal: type in {float, double} = float, Tcomplex: type in {complexes} = complex64]",
      real_transform_shape, real_transform_gradient);
}

}  // namespace runnel
