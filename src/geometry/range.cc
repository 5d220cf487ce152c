#include "geometry/range.h"

#include "base/error.h"

namespace runnel {
namespace {

template <class T>
int64_t length_of(T start, T limit, T delta) {
  require(delta != 0, "a range requires delta != 0");
  if (delta > 0 ? start > limit : start < limit) return -1;
  if constexpr (std::is_integral_v<T>) {
    const auto ascending = [&](uint64_t value) { return delta > 0 ? value : 0 - value; };
    const uint64_t span = ascending(static_cast<uint64_t>(limit) - static_cast<uint64_t>(start));
    const uint64_t length = span == 0 ? 0 : 1 + (span - 1) / ascending(delta);
    require(length <= INT64_MAX, "the range from ", start, " to ", limit, " by ", delta, " is too long");
    return static_cast<int64_t>(length);
  } else {
    const double length = __builtin_ceil((limit - start) / delta);
    require(length < 0x1p63, "the range from ", start, " to ", limit, " by ", delta, " is too long");
    return static_cast<int64_t>(length);
  }
}

}  // namespace

int64_t signed_range_length(int64_t start, int64_t limit, int64_t delta) { return length_of(start, limit, delta); }
int64_t signed_range_length(float start, float limit, float delta) { return length_of(start, limit, delta); }
int64_t signed_range_length(double start, double limit, double delta) { return length_of(start, limit, delta); }

template <class T>
int64_t range_length(T start, T limit, T delta) {
  const int64_t length = signed_range_length(start, limit, delta);
  require(length >= 0, "a range from ", start, " by ", delta, " never reaches its limit ", limit);
  return length;
}

template int64_t range_length(int64_t, int64_t, int64_t);
template int64_t range_length(float, float, float);
template int64_t range_length(double, double, double);

}  // namespace runnel
