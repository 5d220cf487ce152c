// Trigonometric functions and their inverses; see numerics/lane.h.

template <class V>
RUNNEL_INLINE Extended<V> half_pi() {
  return {V(1.5707963267948966), by_precision<V>(-0x1.777a5cp-25, 0x1.1a62633145c07p-54)};
}

template <class V>
RUNNEL_INLINE numerics::ReducedAngle<V> reduce_angle(V x) {
  // Three parts of pi/2 are enough for every argument up to this one.
  const V near_limit = by_precision<V>(0x1p16, 0x1p30);
  const V third_part = by_precision<V>(-0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110);
  const V n = rounded_product(x, V(0.63661977236758134));
  // The first difference is exact, and a multiple of the second part's last place, which makes the sum exact too.
  const Extended<V> second_part = exact_product(-n, half_pi<V>().tail);
  const Extended<V> rest = exact_sum(mul_add(-n, half_pi<V>().head, x), second_part.head);
  numerics::ReducedAngle<V> angle{rest.head, mul_add(-n, third_part, rest.tail + second_part.tail), n};
  if (any(abs(x) > near_limit)) [[unlikely]] {
    for (int i = 0; i < kLaneCount<V>; ++i) {
      if (!(lane(abs(x), i) > lane(near_limit, i))) continue;
      const numerics::ReducedAngle<Element<V>> far = numerics::reduce_far_angle(lane(x, i));
      set_lane(angle.head, i, far.head);
      set_lane(angle.tail, i, far.tail);
      set_lane(angle.quarter_turns, i, far.quarter_turns);
    }
  }
  return angle;
}

template <class V>
struct SineAndCosine {
  V sine;
  V cosine;
};

template <class V>
RUNNEL_FORMULA SineAndCosine<V> sincos(V x) {
  const auto [r, tail, quarter_turns] = reduce_angle(x);
  const V z = r * r;
  const Extended<V> parabola = exact_sum(V(1), z * V(-0.5));
  const V sine = r + mul_add(r * z, sin_polynomial(z), tail * parabola.head);
  const V cosine = parabola.head + mul_add(z * z, cos_polynomial(z), mul_add(-r, tail, parabola.tail));

  // The lowest two bits of the turns, moved to the sign, swap and negate the pair.
  constexpr int kSignBit = sizeof(Element<V>) * 8 - 1;
  const auto turns = to_bits(quarter_turns + integer_shifter<V>());
  const auto odd = shift_left<kSignBit>(turns);
  const auto opposite = shift_left<kSignBit - 1>(turns) & to_bits(V(-0.0));
  const auto is_odd = has_sign_bit(from_bits(odd));
  return {select(x == 0, x, from_bits(to_bits(select(is_odd, cosine, sine)) ^ opposite)),
          from_bits(to_bits(select(is_odd, sine, cosine)) ^ opposite ^ odd)};
}

template <class V>
RUNNEL_FORMULA V sin(V x) {
  return sincos(x).sine;
}

template <class V>
RUNNEL_FORMULA V cos(V x) {
  return sincos(x).cosine;
}

template <class V>
RUNNEL_FORMULA V tan(V x) {
  const SineAndCosine<V> both = sincos(x);
  return both.sine / both.cosine;
}

// With the special cases of C's atan2.
template <class V>
RUNNEL_FORMULA V atan2(V y, V x) {
  const V rise = abs(y);
  const V run = abs(x);
  const auto is_steep = rise > run;
  const V quotient = select(is_steep, run, rise) / select(is_steep, rise, run);
  const V slope = select(rise == run, select(run == 0, V(0), V(1)), quotient);
  const V z = slope * slope;
  const V acute = mul_add(slope * z, atan_polynomial(z), slope);

  const auto is_left = has_sign_bit(x);
  const V quarter_turns = select(is_steep, V(1), select(is_left, V(2), V(0)));
  const V leftward = select(is_left, -acute, acute);
  const V offset = mul_add(quarter_turns, half_pi<V>().tail, select(is_steep, -leftward, leftward));
  return copysign(mul_add(quarter_turns, half_pi<V>().head, offset), y);
}

template <class V>
RUNNEL_FORMULA V atan(V x) {
  return atan2(x, V(1));
}

template <class V>
RUNNEL_FORMULA V asin(V x) {
  return atan2(x, sqrt(mul_add(-x, x, V(1))));
}

template <class V>
RUNNEL_FORMULA V acos(V x) {
  return atan2(sqrt(mul_add(-x, x, V(1))), x);
}
