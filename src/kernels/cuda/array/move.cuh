// The kernel behind most array ops: each thread asks a route where a few words come from and go to.
//
// A route has `__device__ Move operator()(int64_t i, int word) const`, for the i-th word, of `word` bytes.
#pragma once

#include <initializer_list>

#include "kernels/cuda/array/words.cuh"
#include "kernels/cuda/device/errors.h"

namespace runnel::cuda {

struct Move {
  const char* from;  // null gives zeros
  char* to;          // null moves nothing
};

// The widest word that divides all of these byte counts and addresses.
inline int widest_word(std::initializer_list<int64_t> quantities) {
  uint64_t bits = kPackBytes;
  for (const int64_t quantity : quantities) bits |= static_cast<uint64_t>(quantity);
  return 1 << __builtin_ctzll(bits);
}
inline int64_t address_of(const void* pointer) { return reinterpret_cast<intptr_t>(pointer); }
inline int64_t width_of(const TensorView& tensor) { return static_cast<int64_t>(element_size(tensor.dtype())); }

// Narrow words reach full bandwidth only with several loads in flight.
template <class Word>
inline constexpr int kWordsPerThread = sizeof(Word) < 4 ? 4 : kPackSize<Word>;

template <class Word, class Route>
__global__ void __launch_bounds__(kBlockThreads)
    move_words_kernel(const __grid_constant__ Route route, int64_t count, RunGuard guard) {
  follow_earlier_kernels();
  if (guard.failed()) return;
  const int64_t first = int64_t{blockIdx.x} * (kWordsPerThread<Word> * kBlockThreads) + threadIdx.x;
  Word words[kWordsPerThread<Word>];
  char* targets[kWordsPerThread<Word>];
#pragma unroll
  for (int turn = 0; turn < kWordsPerThread<Word>; ++turn) {
    const int64_t i = first + turn * kBlockThreads;
    const Move move = i < count ? route(i, int{sizeof(Word)}) : Move{};
    words[turn] = move.from ? *reinterpret_cast<const Word*>(move.from) : Word{};
    targets[turn] = move.to;
  }
#pragma unroll
  for (int turn = 0; turn < kWordsPerThread<Word>; ++turn) {
    if (targets[turn]) *reinterpret_cast<Word*>(targets[turn]) = words[turn];
  }
}

// Moves `count` words of `word` bytes, unless the guard has failed.
template <class Route>
void move_words(const KernelContext& context, const Route& route, int64_t word, int64_t count, RunGuard guard = {}) {
  with_word(word, [&]<class Word>() {
    launch(context, move_words_kernel<Word, Route>, grid_for(ceil_div(count, kWordsPerThread<Word>)).early(), route,
           count, guard);
  });
}

}  // namespace runnel::cuda
