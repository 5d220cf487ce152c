#include "kernels/cpu/array/keys.h"

#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

constexpr uint64_t kTopBit = uint64_t{1} << 63;

template <class T>
uint64_t key_of(T element) {
  if constexpr (kIsFloating<T>) {
    const double value = widen(element);
    const auto bits = bits_as<uint64_t>(value);
    const uint64_t magnitude = bits & ~kTopBit;
    const uint64_t negation = 0 - (bits >> 63);  // a mask, because a branch on the sign would be unpredictable
    return is_nan(value) ? kNanKey : kTopBit + ((magnitude ^ negation) - negation);
  } else {
    return static_cast<uint64_t>(element) ^ (std::is_signed_v<T> ? kTopBit : 0);
  }
}

}  // namespace

KeyReader::KeyReader(const TensorView& tensor) : data_(tensor.raw()) {
  dispatch(RealTypes{}, tensor.dtype() == DType::kBool ? DType::kUint8 : tensor.dtype(), [&]<class T>() {
    read_ = [](const void* data, int64_t first, int64_t count, uint64_t* keys) {
      for (int64_t i = 0; i < count; ++i) keys[i] = key_of(static_cast<const T*>(data)[first + i]);
    };
    next_above_ = [](const void* data, int64_t reference, int64_t first, int64_t last) {
      const T* values = static_cast<const T*>(data);
      const Wide<T> bound = widen(values[reference]);
      while (first < last && widen(values[first]) <= bound) ++first;
      return first;
    };
  });
}

}  // namespace runnel::cpu
