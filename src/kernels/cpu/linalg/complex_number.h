// The complex scalar that Eigen computes with. std::complex would bring in the C library's hypot and the compiler's
// own division routine, whose results differ between platforms.
#pragma once

#include "numerics/scalar.h"

namespace runnel::cpu::linalg {

class ComplexNumber {
 public:
  using value_type = double;

  ComplexNumber() = default;
  ComplexNumber(double re, double im = 0) : re_(re), im_(im) {}

  double real() const { return re_; }
  double imag() const { return im_; }

  friend double real(ComplexNumber a) { return a.re_; }
  friend double imag(ComplexNumber a) { return a.im_; }
  friend ComplexNumber conj(ComplexNumber a) { return {a.re_, -a.im_}; }
  // Scaled by the larger part, so that no square overflows.
  friend double abs(ComplexNumber a) {
    const double larger = maximum(__builtin_fabs(a.re_), __builtin_fabs(a.im_));
    if (larger == 0 || larger == infinity<double>()) return larger;
    const ComplexNumber scaled = a / larger;
    return larger * __builtin_sqrt(scaled.re_ * scaled.re_ + scaled.im_ * scaled.im_);
  }

  friend bool operator==(ComplexNumber a, ComplexNumber b) { return a.re_ == b.re_ && a.im_ == b.im_; }
  friend ComplexNumber operator-(ComplexNumber a) { return {-a.re_, -a.im_}; }
  friend ComplexNumber operator+(ComplexNumber a, ComplexNumber b) { return {a.re_ + b.re_, a.im_ + b.im_}; }
  friend ComplexNumber operator-(ComplexNumber a, ComplexNumber b) { return {a.re_ - b.re_, a.im_ - b.im_}; }
  friend ComplexNumber operator*(ComplexNumber a, double b) { return {a.re_ * b, a.im_ * b}; }
  friend ComplexNumber operator*(double a, ComplexNumber b) { return b * a; }
  friend ComplexNumber operator*(ComplexNumber a, ComplexNumber b) {
    return {a.re_ * b.re_ - a.im_ * b.im_, a.re_ * b.im_ + a.im_ * b.re_};
  }
  friend ComplexNumber operator/(ComplexNumber a, double b) { return {a.re_ / b, a.im_ / b}; }
  friend ComplexNumber operator/(ComplexNumber a, ComplexNumber b) {
    const ComplexNumber scaled = conj(b) / maximum(__builtin_fabs(b.re_), __builtin_fabs(b.im_));
    return a * scaled / (b * scaled).re_;
  }

  ComplexNumber& operator+=(ComplexNumber other) { return *this = *this + other; }
  ComplexNumber& operator-=(ComplexNumber other) { return *this = *this - other; }
  ComplexNumber& operator*=(ComplexNumber other) { return *this = *this * other; }
  ComplexNumber& operator/=(ComplexNumber other) { return *this = *this / other; }
  ComplexNumber& operator*=(double other) { return *this = *this * other; }
  ComplexNumber& operator/=(double other) { return *this = *this / other; }

 private:
  double re_ = 0;
  double im_ = 0;
};

}  // namespace runnel::cpu::linalg
