#include "kernels/cuda/products/multiply.h"

#include <algorithm>
#include <span>

#include "kernels/cuda/device/card.h"
#include "kernels/cuda/products/few_rows.h"
#include "kernels/cuda/products/finish.h"
#include "kernels/cuda/products/tiles.h"

namespace runnel::cuda {
namespace {

// How a product is shared among blocks. Only the length of the chains changes any result.
struct Schedule {
  static constexpr int kPlain = -1;

  int tile;  // an index of kFloatTiles, or kPlain
  int64_t chain_length;
};

constexpr int64_t kChainUnit = 32;             // whole packs, and whole steps of most tiles
constexpr int64_t kMaxResultsToCut = 1 << 21;  // more fill a card anyway, and their chains would not fit its cache
constexpr int64_t kChainCounts[] = {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256};

int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

// The times here are in nanoseconds. This one is for the kernel that adds up several chains.
double time_to_add(int64_t chains) { return chains == 1 ? 0 : 900 + 16 * static_cast<double>(chains); }

double time_plainly(const Product& product, int64_t chain_length, int multiprocessors) {
  constexpr double kAlone = 100;  // for each term of a thread
  constexpr double kCrowded = 0.15;
  const int64_t terms = product.inner.count();
  const double threads =
      static_cast<double>(product.outer.count()) * static_cast<double>(ceil_div(terms, chain_length));
  return (kAlone + kCrowded * threads / multiprocessors) * static_cast<double>(std::min(terms, chain_length));
}

bool suits_tiles(const Product& product, const Matrices& matrices) {
  const bool is_sum = product.outer.reach(&Axis::b) + product.inner.reach(&Axis::b) == 0;
  const bool is_sliver = matrices.columns.count() < 4 && (matrices.batch.count() > 1 || matrices.rows.count() < 4);
  return !is_sum && !is_sliver && fits_tiles(product, matrices);
}

// Adds up the chains of results that have gaps between them. Starting from -0 is starting from the first.
void add_scattered_chains(KernelContext& context, const Loops& results, const ChainCut& cut, const void* sums,
                          const Addresses& at) {
  Product sum;
  for (const Loop& loop : results) sum.outer.push_back({{loop.size, loop.c, 0, loop.c}});
  sum.inner.push_back({{cut.count, cut.stride, 0, 0}});
  multiply_plainly(context, sum, {at.dtype, sums, nullptr, at.c}, {cut.count, 1, 0}, -0.0F);
}

// The largest tile reads a first factor faster whose rows are neighbours, by more than a copy costs if it is read
// often.
bool repays_transposing(const Product& product, const Matrices& matrices, DType dtype, const Schedule& schedule) {
  constexpr int64_t kMinColumns = 1024;
  const Loop row = matrices.rows.innermost();
  return dtype == DType::kFloat && schedule.tile == 0 && !product.reads_padding() && !matrices.swaps_factors &&
         matrices.batch.rank() == 0 && matrices.rows.rank() == 1 && matrices.inner.rank() == 1 && row.a != 1 &&
         row.size % 4 == 0 && matrices.columns.innermost().b == 1 && matrices.columns.count() >= kMinColumns;
}

void multiply_transposed(KernelContext& context, MathMode mode, const Matrices& matrices, const Addresses& at,
                         const Epilogue& epilogue) {
  const Loop row = matrices.rows.innermost();
  const Loop term = matrices.inner.innermost();
  Loops copy;
  copy.push_back({{term.size, term.a, 0, row.size}});
  copy.push_back({{row.size, row.a, 0, 1}});
  auto* transposed = context.scratch<float>(copy.count());
  rearrange(context, copy, at.dtype, at.a, transposed);
  Product product;
  product.outer.push_back({{row.size, 1, 0, row.c}});
  for (const Loop& column : matrices.columns) product.outer.push_back(column);
  product.inner.push_back({{term.size, row.size, term.b, 0}});
  multiply(context, mode, product, {at.dtype, transposed, at.b, at.c}, epilogue);
}

// The fastest by a model of the card, never by timing it.
Schedule choose_schedule(const Product& product, const Matrices& matrices, DType dtype, MathMode mode,
                         const Card& card) {
  const int multiprocessors = card.multiprocessors();
  const bool is_tiled = suits_tiles(product, matrices);
  const std::span<const TileShape> shapes =
      dtype == DType::kFloat ? std::span<const TileShape>(kFloatTiles) : std::span(&kDoubleTile, 1);
  const int64_t terms = product.inner.count();
  Schedule best{};
  double best_time = -1;
  const auto consider = [&](int tile, int64_t length, double time) {
    time += time_to_add(ceil_div(terms, length));
    if (best_time >= 0 && time >= best_time) return;
    best = {tile, length};
    best_time = time;
  };
  const auto consider_length = [&](int64_t length) {
    if (!is_tiled) return consider(Schedule::kPlain, length, time_plainly(product, length, multiprocessors));
    for (int tile = 0; tile < std::ssize(shapes); ++tile) {
      const TileShape& shape = shapes[tile];
      if (shape.shared_bytes(element_size(dtype)) > card.shared_bytes()) continue;
      consider(tile, length,
               time_in_tiles(matrices, shape.rows, shape.columns, shape.depth, shape.cost, length, multiprocessors));
    }
  };
  consider_length(kChainLength);
  if (!allows_any_order(mode) || !product.is_dense() || product.outer.count() > kMaxResultsToCut) return best;
  for (const int64_t count : kChainCounts) {
    if (terms < count * kChainUnit) break;
    consider_length(std::min(round_up(ceil_div(terms, count), kChainUnit), kChainLength));
  }
  return best;
}

}  // namespace

void multiply(KernelContext& context, MathMode mode, const Product& product, const Addresses& tensors,
              const Epilogue& epilogue) {
  const Matrices matrices(product);
  const Schedule schedule = choose_schedule(product, matrices, tensors.dtype, mode, card_of(context));
  const Addresses at = tensors.moved_by(product.start);
  if (schedule.chain_length == kChainLength && multiply_if_few_rows(context, product, matrices, at, epilogue)) return;
  if (repays_transposing(product, matrices, at.dtype, schedule)) {
    return multiply_transposed(context, mode, matrices, at, epilogue);
  }
  const int64_t results = product.outer.count();
  const ChainCut cut = ChainCut::of(product, schedule.chain_length);
  const auto run = [&](const Addresses& addresses, const Epilogue& stages) {
    if (schedule.tile != Schedule::kPlain) {
      TiledProduct tiled(product, matrices, addresses, addresses.dtype, cut);
      const bool has_stages = tiled.take(stages);
      multiply_in_tiles(context, tiled, schedule.tile);
      return has_stages;
    }
    multiply_plainly(context, product, addresses, cut);
    return false;
  };
  if (cut.count == 1) {
    if (!run(at, epilogue)) apply_epilogue(context, at.dtype, epilogue, at.c, results);
    return;
  }
  void* sums = context.scratch_bytes(checked_multiply(checked_multiply(cut.count, cut.stride), element_size(at.dtype)));
  run({at.dtype, at.a, at.b, sums}, {});
  if (product.is_dense())
    return finish(context, at.dtype, {at.dtype, sums, cut.count, cut.stride}, epilogue, at.c, results);
  add_scattered_chains(context, product.outer, cut, sums, at);
}

}  // namespace runnel::cuda
