// Exponentials, logarithms, powers and hyperbolic functions; see numerics/lane.h.

// The head has few enough bits for its product with any exponent to be exact.
template <class V>
RUNNEL_INLINE Extended<V> ln2() {
  return {by_precision<V>(0x1.62e4p-1, 0x1.62e42fefa38p-1), by_precision<V>(0x1.7f7d1cp-20, 0x1.ef35793c7673p-45)};
}

// Beyond these limits exp(x) is zero, and even exp(x) / 2 is infinite.
template <class V>
RUNNEL_INLINE V clamp_exponent(V x) {
  return at_most(at_least(x, by_precision<V>(-105, -746)), by_precision<V>(90, 711));
}

// exp(x) = 2^exponent * (1 + excess)
template <class V>
struct ExpParts {
  V exponent;
  V excess;
};

// For x within the limits of clamp_exponent.
template <class V>
RUNNEL_INLINE ExpParts<V> exp_parts(V x) {
  const V n = rounded_product(x, V(1.4426950408889634));
  const V r = mul_add(n, -ln2<V>().tail, mul_add(n, -ln2<V>().head, x));
  return {n, mul_add(r * r, exp_polynomial(r), r)};
}

template <class V>
RUNNEL_FORMULA V exp(V x) {
  const ExpParts<V> parts = exp_parts(clamp_exponent(x));
  return times_power_of_two(parts.excess + 1, parts.exponent);
}

// exp(x) / 2, which stays finite a little longer than exp(x).
template <class V>
RUNNEL_FORMULA V half_exp(V x) {
  const ExpParts<V> parts = exp_parts(clamp_exponent(x));
  return times_power_of_two(parts.excess + 1, parts.exponent - 1);
}

// exp(x) - 1 for |x| <= 80.
template <class V>
RUNNEL_INLINE V moderate_expm1(V x) {
  const ExpParts<V> parts = exp_parts(x);
  const V scale = power_of_two(parts.exponent);
  return mul_add(scale, parts.excess, scale - 1);
}

template <class V>
RUNNEL_FORMULA V expm1(V x) {
  const V result = copysign(moderate_expm1(at_most(at_least(x, V(-80)), V(80))), x);
  return any(x > 80) ? select(x > 80, exp(x), result) : result;
}

// x = 2^exponent * (1 + excess), with 1 + excess between sqrt(1/2) and sqrt(2).
template <class V>
RUNNEL_INLINE ExpParts<V> log_parts(V x) {
  const auto is_subnormal = x < by_precision<V>(0x1p-126, 0x1p-1022);
  const auto bits = to_bits(select(is_subnormal, x * V(0x1p54), x));
  const auto biased = shift_right<kFractionBits<V>>(bits + (to_bits(V(1)) - to_bits(V(0.70710678118654752))));
  const V exponent = from_bits(biased + to_bits(integer_shifter<V>())) - (integer_shifter<V>() + kExponentBias<V>);
  const V significand = from_bits(bits - shift_left<kFractionBits<V>>(biased) + to_bits(V(1)));
  return {select(is_subnormal, exponent - 54, exponent), significand - 1};
}

// log(x) + correction, for a correction near the rounding error of x.
template <class V>
RUNNEL_INLINE V corrected_log(V x, V correction) {
  // log(1 + f) = 2 atanh(s) with s = f / (2 + f), arranged so that the exact f carries most of the value.
  const auto [exponent, f] = log_parts(x);
  const V s = f / (f + 2);
  const V z = s * s;
  const V half_square = V(0.5) * f * f;
  const V series = mul_add(z, mul_add(z, log_polynomial(z), V(2.0 / 3)), half_square);
  const V small_terms = mul_add(s, series, mul_add(exponent, ln2<V>().tail, correction)) - half_square;
  const V result = mul_add(exponent, ln2<V>().head, f + small_terms);
  const V special = select(x == 0, -infinite<V>(), select(x < 0, not_a_number<V>(), x));
  return select(x > 0 && x < infinite<V>(), result, special);
}

template <class V>
RUNNEL_FORMULA V log(V x) {
  return corrected_log(x, V(0));
}

template <class V>
RUNNEL_FORMULA V log1p(V x) {
  const V sum = x + 1;
  return select(sum == 1, x, corrected_log(sum, (x - (sum - 1)) / sum));
}

// log(x) for finite x > 0, with a dozen more bits than V has: pow multiplies its error by up to 745.
template <class V>
RUNNEL_INLINE Extended<V> extended_log(V x) {
  const auto [exponent, f] = log_parts(x);
  const Extended<V> divisor = exact_sum(V(2), f);
  const V inverse = 1 / divisor.head;
  const V s = f * inverse;
  const V s_tail = mul_add(-s, divisor.tail, mul_add(-s, divisor.head, f)) * inverse;

  const Extended<V> square = exact_product(s, s);
  const V z = square.head;
  const Extended<V> cube = exact_product(z, s);
  const Extended<V> cubic_term = exact_product(cube.head, V(2.0 / 3));
  const V two_thirds_tail = by_precision<V>(-0x1.555556p-26, 0x1.5555555555555p-55);
  V tail = mul_add(mul_add(square.tail, s, cube.tail), V(2.0 / 3), cubic_term.tail);
  tail = mul_add(s_tail * 2, mul_add(z, z, z) + 1, tail);
  tail = mul_add(cube.head, mul_add(z, log_polynomial(z), two_thirds_tail), tail);

  const Extended<V> series = exact_sum(s * 2, cubic_term.head);
  const Extended<V> total = exact_sum(exponent * ln2<V>().head, series.head);
  return exact_sum(total.head, mul_add(exponent, ln2<V>().tail, tail + series.tail) + total.tail);
}

// exp(head + tail). Only its last addition rounds noticeably, so a power that V can hold comes out exactly.
template <class V>
RUNNEL_INLINE V extended_exp(V head, V tail) {
  const V x = clamp_exponent(head);
  const V n = rounded_product(x, V(1.4426950408889634));
  const V small_part = mul_add(n, -ln2<V>().tail, select(x == head, tail, V(0)));
  const Extended<V> r = exact_sum(mul_add(n, -ln2<V>().head, x), small_part);
  const Extended<V> linear = exact_sum(V(1), r.head);
  const V rest = mul_add(r.head * r.head, exp_polynomial(r.head), mul_add(r.tail, linear.head, linear.tail));
  return times_power_of_two(linear.head + rest, n);
}

template <class V>
RUNNEL_INLINE V general_pow(V x, V y) {
  const V base = abs(x);
  const auto is_ordinary = base > 0 && base < infinite<V>();
  const Extended<V> logarithm = extended_log(base);
  const V special_logarithm = select(base == 0, -infinite<V>(), base);
  const Extended<V> product = exact_product(y, select(is_ordinary, logarithm.head, special_logarithm));
  V result = select(base == 1, V(1), extended_exp(product.head, mul_add(y, logarithm.tail, product.tail)));
  if (any(has_sign_bit(x))) {
    const auto is_integer = floor(y) == y;
    const V half = y * V(0.5);
    result = select(is_integer && floor(half) != half, copysign(result, x), result);
    result = select(x < 0 && is_ordinary && !is_integer, not_a_number<V>(), result);
  }
  return select(y == 0, V(1), result);
}

template <class V>
RUNNEL_INLINE V cube(V x) {
  const Extended<V> square = exact_product(x, x);
  const V correction = select(abs(square.head * x) < infinite<V>(), square.tail * x, V(0));
  return copysign(mul_add(square.head, x, correction), x);
}

// With the special cases of C's pow. Squares and cubes, which are most of its use in networks, take a short cut.
template <class V>
RUNNEL_FORMULA V pow(V x, V y) {
  const auto is_product = y == 2 || y == 3;
  const V general = any(!is_product) ? general_pow(x, y) : x;
  return any(is_product) ? select(y == 2, x * x, select(y == 3, cube(x), general)) : general;
}

template <class V>
RUNNEL_FORMULA V sigmoid(V x) {
  const V decay = exp(-abs(x));
  return select(x < 0, decay, V(1)) / (decay + 1);
}

template <class V>
RUNNEL_FORMULA V softplus(V x) {
  return at_least(x, V(0)) + log1p(exp(-abs(x)));
}

template <class V>
RUNNEL_FORMULA V tanh(V x) {
  const V grown = moderate_expm1(at_most(abs(x), V(20)) * 2);
  return copysign(grown / (grown + 2), x);
}

template <class V>
RUNNEL_FORMULA V sinh(V x) {
  const V size = abs(x);
  const V grown = moderate_expm1(at_most(size, V(20)));
  const V result = (grown + grown / (grown + 1)) * V(0.5);
  return copysign(any(size > 20) ? select(size > 20, half_exp(size), result) : result, x);
}

template <class V>
RUNNEL_FORMULA V cosh(V x) {
  const V half = half_exp(abs(x));
  return half + V(0.25) / half;
}

// log1p(excess), or log(2 x) where x is so large that squaring it for `excess` could overflow.
template <class V>
RUNNEL_INLINE V inverse_hyperbolic(V x, V excess) {
  const auto is_large = x > V(0x1p30);
  return log1p(select(is_large, x, excess) - select(is_large, V(1), V(0))) +
         select(is_large, V(0.69314718055994531), V(0));
}

template <class V>
RUNNEL_FORMULA V asinh(V x) {
  const V size = abs(x);
  return copysign(inverse_hyperbolic(size, mul_add(size, size / (sqrt(mul_add(x, x, V(1))) + 1), size)), x);
}

template <class V>
RUNNEL_FORMULA V acosh(V x) {
  return select(x < 1, not_a_number<V>(), inverse_hyperbolic(x, (x - 1) + sqrt(mul_add(x, x, V(-1)))));
}

template <class V>
RUNNEL_FORMULA V atanh(V x) {
  const V size = abs(x);
  return copysign(log1p(size * 2 / (1 - size)) * V(0.5), x);
}
