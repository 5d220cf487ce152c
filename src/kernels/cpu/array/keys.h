// Reading sort keys.
#pragma once

#include "backend/kernel_context.h"
#include "numerics/sort_key.h"

namespace runnel::cpu {

// Reads a tensor of a real dtype, or bool.
class KeyReader {
 public:
  explicit KeyReader(const TensorView& tensor);

  void read(int64_t first, int64_t count, uint64_t* keys) const { read_(data_, first, count, keys); }
  uint64_t operator[](int64_t index) const {
    uint64_t key = 0;
    read(index, 1, &key);
    return key;
  }
  // The first position in [first, last) whose key may be above that at `reference`, or `last`. It skips quickly.
  int64_t next_above(int64_t reference, int64_t first, int64_t last) const {
    return next_above_(data_, reference, first, last);
  }

 private:
  const void* data_;
  void (*read_)(const void* data, int64_t first, int64_t count, uint64_t* keys) = nullptr;
  int64_t (*next_above_)(const void* data, int64_t reference, int64_t first, int64_t last) = nullptr;
};

}  // namespace runnel::cpu
