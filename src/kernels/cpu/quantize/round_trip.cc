// QuantizeAndDequantize: rounding to the levels of a symmetric or unsigned integer code, without leaving floats.
#include <limits>
#include <vector>

#include "backend/kernel_table.h"
#include "geometry/reduction.h"
#include "numerics/lane.h"

namespace runnel::cpu {
namespace {

template <class Real>
struct Range {
  Real low;
  Real high;
};

// A tensor's channels along `axis`, or one channel if that is -1.
class Channels {
 public:
  Channels(const TensorView& input, int64_t axis) : is_scalar_(axis == -1) {
    require(axis >= -1 && axis < input.rank(), "axis ", axis, " is out of range for shape ", input.shape());
    if (!is_scalar_) split_ = split_around(input.shape(), static_cast<int>(axis), static_cast<int>(axis) + 1);
  }

  int64_t count() const { return split_.length; }
  int64_t of(int64_t element) const { return is_scalar_ ? 0 : element / split_.inner % split_.length; }

  template <class T>
  std::vector<Range<Wide<T>>> read_ranges(const TensorView& lows, const TensorView& highs) const {
    require(lows.size() == count() && highs.size() == count(), "input_min and input_max must have ", count(),
            " elements");
    std::vector<Range<Wide<T>>> ranges;
    for (int64_t i = 0; i < count(); ++i) ranges.push_back({widen(lows.data<T>()[i]), widen(highs.data<T>()[i])});
    return ranges;
  }

 private:
  bool is_scalar_;
  AxisSplit split_;
};

// The widest spacing of the codes that still covers the range on one side of zero.
template <class Real>
struct Levels {
  Levels(Range<Real> wanted, Range<Real> codes) : range(wanted) {
    const auto fit = [](Real code, Real end) { return code * end > 0 ? code / end : std::numeric_limits<Real>::max(); };
    const bool fits_low = fit(codes.low, wanted.low) < fit(codes.high, wanted.high);
    codes_per_unit = fits_low ? fit(codes.low, wanted.low) : fit(codes.high, wanted.high);
    step = fits_low ? wanted.low / codes.low : wanted.high / codes.high;
    (fits_low ? range.high : range.low) = (fits_low ? codes.high : codes.low) * step;
  }

  Range<Real> range;
  Real codes_per_unit;
  Real step;
};

template <class T>
class RoundTrip {
 public:
  using Real = Wide<T>;

  explicit RoundTrip(const Attrs& attrs)
      : axis_(attrs.get_int("axis")),
        bits_(attrs.has("num_bits") ? attrs.get_int("num_bits") : 0),
        is_signed_(attrs.get_bool("signed_input")),
        is_narrow_(attrs.get_bool("narrow_range")),
        is_range_given_(attrs.get_bool("range_given")),
        rounds_half_up_(attrs.has("round_mode") && attrs.get_string("round_mode") == "HALF_UP") {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Channels channels(input, axis_);
    const Range<Real> codes = code_range(context.input_count() > 3 ? context.input(3).to_int("num_bits") : bits_);
    T* output = context.allocate_output(0, input.shape()).data<T>();
    if (input.size() == 0) return;
    std::vector<Levels<Real>> levels;
    for (const Range<Real>& range : is_range_given_ ? channels.read_ranges<T>(context.input(1), context.input(2))
                                                    : observed_ranges(input, channels)) {
      require(!(range.low > range.high), "input_min must not be above input_max");
      levels.emplace_back(range, codes);
    }
    context.parallel_for(input.size(), 10, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i)
        output[i] = narrow<T>(nearest(widen(input.data<T>()[i]), levels[channels.of(i)]));
    });
  }

 private:
  Range<Real> code_range(int64_t bits) const {
    require(bits > 0 && bits < (is_signed_ ? 62 : 63), "num_bits cannot be ", bits);
    const int64_t limit = int64_t{1} << (is_signed_ ? bits - 1 : bits);
    return {static_cast<Real>(is_signed_ ? -limit + (is_narrow_ ? 1 : 0) : 0), static_cast<Real>(limit - 1)};
  }

  static std::vector<Range<Real>> observed_ranges(const TensorView& input, const Channels& channels) {
    std::vector<Range<Real>> ranges(channels.count(), {infinity<Real>(), -infinity<Real>()});
    for (int64_t i = 0; i < input.size(); ++i) {
      Range<Real>& range = ranges[channels.of(i)];
      range = {minimum(range.low, widen(input.data<T>()[i])), maximum(range.high, widen(input.data<T>()[i]))};
    }
    return ranges;
  }

  Real nearest(Real value, const Levels<Real>& levels) const {
    if (is_range_given_) value = maximum(minimum(value, levels.range.high), levels.range.low);
    const Real code = value * levels.codes_per_unit;
    return (rounds_half_up_ ? numerics::floor(code + Real{0.5}) : numerics::rint(code)) * levels.step;
  }

  int64_t axis_;
  int64_t bits_;  // unless it is an input
  bool is_signed_;
  bool is_narrow_;
  bool is_range_given_;
  bool rounds_half_up_;
};

// The gradient passes where the input is within the range. The range's ends get zeros.
template <class T>
struct RoundTripGradient {
  explicit RoundTripGradient(const Attrs& attrs) : axis(attrs.get_int("axis")) {}

  void operator()(KernelContext& context) const {
    const TensorView gradient = context.input(0);
    const TensorView input = context.input(1);
    require(gradient.shape() == input.shape(), "the gradients have shape ", gradient.shape(), ", but the input has ",
            input.shape());
    const Channels channels(input, axis);
    const auto ranges = channels.read_ranges<T>(context.input(2), context.input(3));
    const T zero = narrow<T>(0);
    T* passed = context.allocate_output(0, input.shape()).data<T>();
    for (int64_t i = 0; i < input.size(); ++i) {
      const Wide<T> value = widen(input.data<T>()[i]);
      const auto [low, high] = ranges[channels.of(i)];
      passed[i] = value >= low && value <= high ? gradient.data<T>()[i] : zero;
    }
    for (const int end : {1, 2}) {
      const MutableTensorView output = context.allocate_output(end, context.input(end + 1).shape());
      for (T& element : output.values<T>()) element = zero;
    }
  }

  int64_t axis;
};

}  // namespace

void register_round_trip_kernels(KernelTable& table) {
  for (const char* op : {"QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4"}) {
    table.add<RoundTrip, FloatTypes>(op);
  }
  table.add<RoundTripGradient, FloatTypes>("QuantizeAndDequantizeV4Grad");
}

}  // namespace runnel::cpu
