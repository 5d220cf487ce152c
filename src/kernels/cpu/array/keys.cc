#include "kernels/cpu/array/keys.h"

namespace runnel::cpu {

KeyReader::KeyReader(const TensorView& tensor) : data_(tensor.raw()) {
  dispatch(RealTypes{}, tensor.dtype() == DType::kBool ? DType::kUint8 : tensor.dtype(), [&]<class T>() {
    read_ = [](const void* data, int64_t first, int64_t count, uint64_t* keys) {
      for (int64_t i = 0; i < count; ++i) keys[i] = sort_key(static_cast<const T*>(data)[first + i]);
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
