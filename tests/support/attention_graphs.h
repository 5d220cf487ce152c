// Attention as the frameworks write it. The inputs are the queries, the keys, the values and a bias.
#pragma once

#include "support/op_test.h"

namespace runnel::test {

inline Value einsum(TestGraph& g, const char* equation, const Value& a, const Value& b) {
  return g.op("Einsum", {a, b}, {{"equation", equation}});
}

// The heads are the third axis, and the softmax is in float32.
inline Value keras_attention(TestGraph& g, const std::vector<Value>& v, DType dtype) {
  const Value scores = g.cast(einsum(g, "aecd,abcd->acbe", v[1], v[0]) * 0.125 + v[3], DType::kFloat);
  return einsum(g, "acbe,aecd->abcd", g.cast(g.op("Softmax", {scores}), dtype), v[2]);
}

// The mask is causal, and the softmax is spelt out.
inline Value jax_attention(TestGraph& g, const std::vector<Value>& v, int length) {
  const auto along_rows = [&](const char* op, const Value& x) {
    return g.op(op, {x, g.ints({-1})}, {{"keep_dims", true}});
  };
  const Value places = g.op("Range", {g.scalar_int(0), g.scalar_int(length), g.scalar_int(1)});
  const Value is_seen = g.op("GreaterEqual", {g.reshape(places, g.ints({length, 1})), places});
  const Value products = g.op("BatchMatMulV2", {v[0], v[1]}, {{"adj_y", true}});
  const Value scores = g.select(is_seen, products + v[3], g.scalar(-1e30, DType::kFloat));
  const Value powers = g.op("Exp", {scores - along_rows("Max", scores)});
  return g.op("BatchMatMulV2", {powers / along_rows("Sum", powers), v[2]});
}

}  // namespace runnel::test
