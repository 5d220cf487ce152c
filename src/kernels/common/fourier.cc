// FFT, IFFT, RFFT and IRFFT over the last one, two or three axes.
#include "kernels/common/fourier.h"

#include "backend/kernel_table.h"
#include "geometry/signal.h"
#include "kernels/common/movement.h"

namespace runnel {
namespace {

// Input 0, cut or padded with zeros at the end of each axis to have `shape`, which is not empty.
template <class T>
const T* fitted_input(KernelContext& context, const Dims& shape) {
  const TensorView input = context.input(0);
  const Dims given = input.shape();
  if (given == shape) return input.data<T>();
  const int64_t count = element_count(shape);
  T* fitted = context.scratch<T>(count);
  const RnTensor zeros{fitted, shape.data(), count, shape.size(), static_cast<int32_t>(input.dtype())};
  device::fill(context, kZeros, MutableTensorView(&zeros));
  View from = View::whole(given);
  View to = View::whole(shape);
  for (int axis = 0; axis < shape.size(); ++axis)
    from.sizes[axis] = to.sizes[axis] = given[axis] < shape[axis] ? given[axis] : shape[axis];
  device::copy_view(context, input.dtype(), input.raw(), from, fitted, to);
  return fitted;
}

// Along axes [first, last), of which there is at least one, the innermost first.
template <class Real>
void transform_axes(KernelContext& context, FourierDirection direction, const Complex<Real>* input, const Dims& shape,
                    int first, int last, Complex<Real>* output) {
  for (int axis = last - 1; axis >= first; --axis) {
    device::Fourier<Real>::complex(context, direction, input, split_around(shape, axis, axis + 1), output);
    input = output;
  }
}

template <class T>
class ComplexTransform {
 public:
  ComplexTransform(FourierDirection direction, int axes) : direction_(direction), axes_(axes) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0).require_rank_at_least(axes_, "the input");
    const MutableTensorView output = context.allocate_output(0, input.shape());
    if (output.size() == 0) return;
    transform_axes(context, direction_, input.data<T>(), input.shape(), input.rank() - axes_, input.rank(),
                   output.data<T>());
  }

 private:
  FourierDirection direction_;
  int axes_;
};

// T is the complex type.
template <class T>
class RealTransform {
 public:
  RealTransform(const Attrs& attrs, FourierDirection direction, int axes) : direction_(direction), axes_(axes) {
    const DType real = attrs.get_type("Treal");
    require(real == kDTypeOf<Real>, "Treal is ", real, ", which does not go with Tcomplex ", kDTypeOf<T>);
  }

  void operator()(KernelContext& context) const {
    const Dims lengths = context.input(1).require_rank(1, "fft_length").to_ints();
    require(lengths.size() == axes_, "fft_length must have ", axes_, " elements, but is ", lengths);
    for (const int64_t length : lengths) require(length >= 0, "fft_length must not be negative, but is ", lengths);
    const Dims signal = signal_shape(context.input(0).shape(), lengths);
    const Dims spectrum = half_spectrum_shape(signal, lengths);
    const MutableTensorView output =
        context.allocate_output(0, direction_ == FourierDirection::kForward ? spectrum : signal);
    if (output.size() == 0) return;

    const int64_t rows = element_count(signal) / signal.back();
    const int last = signal.size() - 1;
    const int first = signal.size() - axes_;
    if (direction_ == FourierDirection::kForward) {
      T* bins = output.data<T>();
      device::Fourier<Real>::real_forward(context, fitted_input<Real>(context, signal), rows, signal.back(), bins);
      if (first < last) transform_axes(context, direction_, bins, spectrum, first, last, bins);
      return;
    }
    const T* bins = fitted_input<T>(context, spectrum);
    if (first < last) {
      T* transformed = context.scratch<T>(element_count(spectrum));
      transform_axes(context, direction_, bins, spectrum, first, last, transformed);
      bins = transformed;
    }
    device::Fourier<Real>::real_inverse(context, bins, rows, signal.back(), output.data<Real>());
  }

 private:
  using Real = decltype(T::re);

  FourierDirection direction_;
  int axes_;
};

}  // namespace

void register_fourier_kernels(KernelTable& table) {
  static constexpr const char* kNames[3][4] = {{"FFT", "IFFT", "RFFT", "IRFFT"},
                                               {"FFT2D", "IFFT2D", "RFFT2D", "IRFFT2D"},
                                               {"FFT3D", "IFFT3D", "RFFT3D", "IRFFT3D"}};
  for (int axes = 1; axes <= 3; ++axes) {
    for (const FourierDirection direction : {FourierDirection::kForward, FourierDirection::kInverse}) {
      const char* const* names = kNames[axes - 1] + (direction == FourierDirection::kInverse ? 1 : 0);
      table.add<ComplexTransform, ComplexTypes>(names[0], direction, axes).typed_by("Tcomplex");
      table.add<RealTransform, ComplexTypes>(names[2], direction, axes).typed_by("Tcomplex").host_inputs({1});
    }
  }
}

}  // namespace runnel
