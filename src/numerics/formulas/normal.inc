// Two independent normal values from two uniform ones, by Box and Muller's method; see numerics/lane.h.

template <class V>
RUNNEL_FORMULA SineAndCosine<V> box_muller(V for_radius, V for_angle) {
  const V radius = sqrt(log(at_least(for_radius, V(1e-7))) * -2);
  // TensorFlow multiplies by a double 2 pi, which for float takes both parts.
  const V tail = kIsSingle<V> ? half_pi<V>().tail * 4 : V(0);
  const SineAndCosine<V> direction = sincos(mul_add(for_angle, half_pi<V>().head * 4, for_angle * tail));
  return {direction.sine * radius, direction.cosine * radius};
}
