// The FFT's arithmetic, included once for each CPU target and once for CUDA.
//
// A Value is one complex number or a vector of them, with zero, conjugated, plus, minus, plus_i_times, minus_i_times,
// and times for a real or a complex factor. A Butterfly has read(j), write(k, value), write_turned(k, value), which
// applies the twiddle, and root(turn), the radix's own roots of unity.

template <class Butterfly>
RUNNEL_FORMULA void radix_2(const Butterfly& at) {
  const auto a = at.read(0);
  const auto b = at.read(1);
  at.write(0, a.plus(b));
  at.write_turned(1, a.minus(b));
}

template <class Butterfly>
RUNNEL_FORMULA void radix_4(const Butterfly& at) {
  const auto even_sum = at.read(0).plus(at.read(2));
  const auto even_difference = at.read(0).minus(at.read(2));
  const auto odd_sum = at.read(1).plus(at.read(3));
  const auto odd_difference = at.read(1).minus(at.read(3));
  at.write(0, even_sum.plus(odd_sum));
  at.write_turned(1, even_difference.minus_i_times(odd_difference));
  at.write_turned(2, even_sum.minus(odd_sum));
  at.write_turned(3, even_difference.plus_i_times(odd_difference));
}

// Inputs j and radix - j meet conjugate roots, so their sum takes the cosine and their difference the sine.
template <class Butterfly>
RUNNEL_FORMULA void odd_radix(const Butterfly& at, int radix) {
  using Value = decltype(at.read(0));
  Value sums[kMaxRadix / 2 + 1];
  Value differences[kMaxRadix / 2 + 1];
  const Value first = at.read(0);
  Value total = first;
  for (int j = 1; 2 * j < radix; ++j) {
    sums[j] = at.read(j).plus(at.read(radix - j));
    differences[j] = at.read(j).minus(at.read(radix - j));
    total = total.plus(sums[j]);
  }
  at.write(0, total);
  for (int k = 1; 2 * k < radix; ++k) {
    Value cosines = first;
    Value sines = Value::zero();
    for (int j = 1, turn = k; 2 * j < radix; ++j, turn += turn + k < radix ? k : k - radix) {
      cosines = cosines.plus(sums[j].times(at.root(turn).re));
      sines = sines.plus(differences[j].times(at.root(turn).im));
    }
    at.write_turned(k, cosines.plus_i_times(sines));
    at.write_turned(radix - k, cosines.minus_i_times(sines));
  }
}

// The radix is 2, 4 or odd.
template <class Butterfly>
RUNNEL_FORMULA void run_butterfly(const Butterfly& at, int radix) {
  if (radix == 4) {
    radix_4(at);
  } else if (radix == 2) {
    radix_2(at);
  } else {
    odd_radix(at, radix);
  }
}

// A real signal of even length is transformed as half as many complex values. From bins k and half - k of either
// spectrum, this gives twice bin k of the other.
template <class Value, class Real>
RUNNEL_FORMULA Value untangle_bin(Value bin, Value mirror, Complex<Real> root) {
  return bin.plus(mirror.conjugated()).minus_i_times(bin.minus(mirror.conjugated()).times(root));
}
