// Launching kernels, and the index arithmetic and wide accesses that most of them need.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/device/grid.h"

namespace runnel::cuda {

// See Start.
__device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
__device__ __forceinline__ void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
__device__ __forceinline__ void follow_earlier_kernels() {
  await_earlier_kernels();
  admit_next_kernel();
}

__device__ __forceinline__ int64_t first_item() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ __forceinline__ int64_t item_step() { return int64_t{gridDim.x} * blockDim.x; }

void launch_erased(const Card& card, const void* kernel, const Grid& grid, void** arguments);

// Queues a kernel on the card's stream. An empty grid queues nothing.
template <class... Params>
void launch(const KernelContext& context, void (*kernel)(Params...), const Grid& grid,
            std::type_identity_t<Params>... arguments) {
  void* addresses[] = {&arguments...};
  launch_erased(card_of(context), reinterpret_cast<const void*>(kernel), grid, addresses);
}

// Elements that one instruction loads or stores. Full bandwidth takes 16 bytes for each thread.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  T items[kCount];

  __device__ __forceinline__ T& operator[](int i) { return items[i]; }
  __device__ __forceinline__ const T& operator[](int i) const { return items[i]; }
};
inline constexpr int kPackBytes = 16;
template <class T>
inline constexpr int kPackSize = kPackBytes / sizeof(T);

// A tensor may be a view that starts anywhere in its buffer, so check before reading it in packs.
template <class... Ts>
bool are_aligned(size_t bytes, const Ts*... pointers) {
  return ((reinterpret_cast<uintptr_t>(pointers) % bytes == 0) && ...);
}

template <int kCount, class T>
__device__ __forceinline__ Pack<T, kCount> load_pack(const T* source) {
  return *reinterpret_cast<const Pack<T, kCount>*>(source);
}

template <int kCount, class T>
__device__ __forceinline__ Pack<T, kCount> repeated_pack(T value) {
  Pack<T, kCount> pack;
#pragma unroll
  for (int i = 0; i < kCount; ++i) pack[i] = value;
  return pack;
}

template <int kCount, class T>
__device__ __forceinline__ void store_pack(T* target, const Pack<T, kCount>& pack) {
  *reinterpret_cast<Pack<T, kCount>*>(target) = pack;
}

// The threads of a row of blocks share the work.
__device__ __forceinline__ void copy_bytes(char* target, const char* source, int64_t size) {
  const bool are_packed = (reinterpret_cast<uintptr_t>(target) | reinterpret_cast<uintptr_t>(source)) % kPackBytes == 0;
  for (int64_t first = first_item() * kPackBytes; first < size; first += item_step() * kPackBytes) {
    if (are_packed && first + kPackBytes <= size) {
      *reinterpret_cast<uint4*>(target + first) = *reinterpret_cast<const uint4*>(source + first);
    } else {
      for (int64_t i = first; i < first + kPackBytes && i < size; ++i) target[i] = source[i];
    }
  }
}

// Divides by multiplying and shifting, because a card has no integer divider (Granlund and Montgomery's method).
// Dividends and the divisor are below 2^31 for uint32_t, and below 2^63 for uint64_t.
template <class Word>
class Divisor {
 public:
  Divisor() = default;
  // A divisor of 0 acts as 1: it comes from an empty tensor, of which nothing is indexed.
  explicit Divisor(int64_t divisor) : divisor_(divisor > 0 ? static_cast<Word>(divisor) : 1) {
    while ((Word{1} << shift_) < divisor_) ++shift_;
    const auto excess = static_cast<unsigned __int128>((Word{1} << shift_) - divisor_);
    multiplier_ = static_cast<Word>((excess << (8 * sizeof(Word))) / divisor_ + 1);
  }

  __host__ __device__ __forceinline__ Word value() const { return divisor_; }
  __device__ __forceinline__ Word quotient(Word dividend) const {
    if constexpr (sizeof(Word) == 4) {
      return (__umulhi(dividend, multiplier_) + dividend) >> shift_;
    } else {
      return (__umul64hi(dividend, multiplier_) + dividend) >> shift_;
    }
  }
  // Splits the innermost coordinate off a flat index: returns the remainder, and leaves the quotient in `index`.
  __device__ __forceinline__ Word split(Word& index) const {
    const Word whole = index;
    index = quotient(whole);
    return whole - index * divisor_;
  }

 private:
  Word divisor_ = 1;
  Word multiplier_ = 1;
  int shift_ = 0;
};

}  // namespace runnel::cuda
