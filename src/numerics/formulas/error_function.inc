// The error function and its complement; see numerics/lane.h.

// exp(x^2) erfc(x), for x from 0 to where erfc underflows.
template <class V>
RUNNEL_INLINE V scaled_erfc(V x) {
  const V inverse = 1 / (x + 2);
  return erfc_polynomial(mul_add(x, inverse, V(-0.5))) * inverse;
}

template <class V>
RUNNEL_INLINE V erfc_of_magnitude(V x) {
  const V size = at_most(abs(x), by_precision<V>(10.2, 27.3));
  const Extended<V> square = exact_product(size, size);
  const ExpParts<V> decay = exp_parts(-square.head);
  const V scaled = scaled_erfc(size);
  const V excess = mul_add(-square.tail, decay.excess + 1, decay.excess);
  return times_power_of_two(mul_add(scaled, excess, scaled), decay.exponent);
}

template <class V>
RUNNEL_FORMULA V erfc(V x) {
  const V upper_tail = erfc_of_magnitude(x);
  return select(x == 0, V(1), select(x < 0, 2 - upper_tail, upper_tail));
}

template <class V>
RUNNEL_FORMULA V erf(V x) {
  const V central = mul_add(x, erf_polynomial(x * x), x);
  const auto is_outer = abs(x) > 1;
  return any(is_outer) ? select(is_outer, copysign(1 - erfc_of_magnitude(x), x), central) : central;
}
