// Building blocks of the other formulas; see numerics/lane.h.

template <class V>
inline constexpr bool kIsSingle = sizeof(Element<V>) == 4;
template <class V>
inline constexpr int kFractionBits = kIsSingle<V> ? 23 : 52;
template <class V>
inline constexpr int kExponentBias = kIsSingle<V> ? 127 : 1023;

// A constant that depends on the precision.
template <class V>
RUNNEL_INLINE V by_precision(double for_float, double for_double) {
  return V(kIsSingle<V> ? for_float : for_double);
}

template <class V>
RUNNEL_INLINE V infinite() {
  return V(infinity<Element<V>>());
}

template <class V>
RUNNEL_INLINE V not_a_number() {
  return V(quiet_nan<Element<V>>());
}

// True for -0 too.
template <class V>
RUNNEL_INLINE auto has_sign_bit(V x) {
  return copysign(V(1), x) < 0;
}

// Adding this to a number of magnitude below 2^22 (2^51 for double) rounds it to an integer, held in the lowest bits.
template <class V>
RUNNEL_INLINE V integer_shifter() {
  return by_precision<V>(0x1.8p23, 0x1.8p52);
}

// The integer nearest to x * factor.
template <class V>
RUNNEL_INLINE V rounded_product(V x, V factor) {
  return mul_add(x, factor, integer_shifter<V>()) - integer_shifter<V>();
}

// 2^n for an integer n in the normal range.
template <class V>
RUNNEL_INLINE V power_of_two(V n) {
  return from_bits(shift_left<kFractionBits<V>>(to_bits(n + (integer_shifter<V>() + kExponentBias<V>))));
}

// x * 2^n for an integer n of up to twice the normal range. Two factors let it overflow and underflow gradually.
template <class V>
RUNNEL_INLINE V times_power_of_two(V x, V n) {
  const auto exponents = to_bits(n + (integer_shifter<V>() + 2 * kExponentBias<V>));
  const auto first = shift_right<1>(exponents);
  return x * from_bits(shift_left<kFractionBits<V>>(first)) *
         from_bits(shift_left<kFractionBits<V>>(exponents - first));
}

// Coefficients in rising order.
template <class V, class First, class... Rest>
RUNNEL_INLINE V polynomial([[maybe_unused]] V x, First first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return V(first);
  } else {
    return mul_add(polynomial(x, rest...), x, V(first));
  }
}

// A number of about twice the precision: head + tail.
template <class V>
struct Extended {
  V head;
  V tail;
};

// Exact if `larger` is a multiple of the last place of `smaller`, as it is when it is the larger.
template <class V>
RUNNEL_INLINE Extended<V> exact_sum(V larger, V smaller) {
  const V sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

template <class V>
RUNNEL_INLINE Extended<V> exact_product(V a, V b) {
  const V product = a * b;
  return {product, mul_add(a, b, -product)};
}
