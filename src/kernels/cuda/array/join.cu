// Joining and splitting. One launch moves many bands, whose addresses are its arguments.
#include "kernels/common/join.h"
#include "kernels/cuda/array/move.cuh"

namespace runnel::device {

using namespace cuda;

namespace {

constexpr int kBandsPerLaunch = 64;

// Counts through the words of the whole that some neighbouring bands cover, row by row.
struct BandRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto row = static_cast<uint64_t>(i);
    const auto column = static_cast<int64_t>(row_words.split(row)) * word;
    int band = 0;
#pragma unroll 1
    for (int beyond = count; beyond - band > 1;) {
      const int middle = (band + beyond) / 2;
      if (starts[middle] <= column) {
        band = middle;
      } else {
        beyond = middle;
      }
    }
    char* in_band = pieces[band] + row * (starts[band + 1] - starts[band]) + (column - starts[band]);
    char* in_whole = whole + row * whole_row_bytes + column;
    return joins ? Move{in_band, in_whole} : Move{in_whole, in_band};
  }

  char* whole;  // from the first band on
  int64_t whole_row_bytes;
  bool joins;
  int count;
  Divisor<uint64_t> row_words;
  char* pieces[kBandsPerLaunch];
  int64_t starts[kBandsPerLaunch + 1];  // in bytes from the first band
};

}  // namespace

void move_bands(KernelContext& context, MoveKind kind, const TensorView& whole, std::span<const Band> bands) {
  const int64_t width = width_of(whole);
  const int64_t columns = bands.back().end;
  for (auto band = bands.begin(); band != bands.end();) {
    BandRoute route{const_cast<char*>(whole.data<char>()) + band->begin * width, columns * width,
                    kind == MoveKind::kJoin};
    int word = widest_word({address_of(route.whole), route.whole_row_bytes});
    for (; band != bands.end() && route.count < kBandsPerLaunch; ++band) {
      const int64_t bytes = (band->end - band->begin) * width;
      if (bytes == 0) continue;
      word = widest_word({word, bytes, address_of(band->data)});
      route.pieces[route.count] = band->data;
      route.starts[route.count + 1] = route.starts[route.count] + bytes;
      ++route.count;
    }
    const int64_t row_words = route.starts[route.count] / word;
    route.row_words = Divisor<uint64_t>(row_words);
    move_words(context, route, word, whole.size() / columns * row_words);
  }
}

}  // namespace runnel::device
