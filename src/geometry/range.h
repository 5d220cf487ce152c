// The length of an arithmetic sequence that stops before a limit.
#pragma once

#include <cstdint>

namespace runnel {

// Negative if `delta` leads away from `limit`. Fails if it is zero, or if the length is no int64. The floating-point
// forms divide in their own precision, which decides whether a last element just short of the limit exists.
int64_t signed_range_length(int64_t start, int64_t limit, int64_t delta);
int64_t signed_range_length(float start, float limit, float delta);
int64_t signed_range_length(double start, double limit, double delta);

// As above, but fails where they are negative.
template <class T>
int64_t range_length(T start, T limit, T delta);

}  // namespace runnel
