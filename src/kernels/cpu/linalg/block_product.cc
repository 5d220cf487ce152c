#include "kernels/cpu/linalg/block_product.h"

#include <vector>

#include "backend/status.h"
#include "base/buffer.h"
#include "kernels/cpu/linalg/column_loops.h"
#include "kernels/cpu/products/contraction.h"

namespace runnel::cpu::linalg {
namespace {

constexpr int64_t kMaxPlainTerms = 8;  // too few to repay the packing of a factor
constexpr int64_t kTileHeight = 128;   // a tile of the result stays in the L2 cache until it has been subtracted
constexpr int64_t kMaxTileWidth = 192;
constexpr int64_t kMinTileWidth = 24;

// A call on one thread, whose scratch memory ends with it. A kernel's own cannot be had inside a parallel loop, and
// would pile up over the many products of a decomposition.
struct InnerCall : RnCall {
  InnerCall() : RnCall{.thread_count = 1} {}

  static void* allocate_scratch(RnCall* call, size_t size, RnStatus* status) {
    return guarded(status,
                   [&] { return static_cast<InnerCall*>(call)->scratch.emplace_back(Buffer::allocate(size))->data(); });
  }

  std::vector<BufferRef> scratch;
};

template <class T>
void contract_tile(Block<T> a, Block<T> b, Block<T> c) {
  static constexpr RnHost kHost{.allocate_scratch = InnerCall::allocate_scratch};
  InnerCall call;
  KernelContext context(&kHost, &call);
  Matrix<T> compact;
  if (!kIsReal<T> && a.column_step > a.rows) {  // a complex product reads the gaps too, which other threads may write
    compact = Matrix<T>(a.rows, a.columns);
    a.copy_to(compact);
    a = compact;
  }
  // A contraction runs along rows, so it is given the transposes.
  Contraction loops;
  loops.outer.push_back({c.columns, b.column_step, 0, c.column_step});
  loops.outer.push_back({c.rows, 0, 1, 1});
  loops.inner.push_back({a.columns, b.row_step, a.column_step, 0});
  contract(context, kIsReal<T> ? DType::kDouble : DType::kComplex128, loops, {b.data}, {a.data}, c.data);
}

// Calls compute(a, b, c) for the tiles of `c`, each with its parts of the factors.
template <class T, class Compute>
void for_each_tile(KernelContext& context, Block<T> a, Block<T> b, Block<T> c, Extent extent, const Compute& compute) {
  if (c.is_empty()) return;
  const int64_t down = (c.rows + kTileHeight - 1) / kTileHeight;
  const auto across = [&](int64_t width) { return (c.columns + width - 1) / width; };
  const int64_t wanted = context.thread_count() == 1 ? 1 : 2 * context.thread_count();
  int64_t width = extent == Extent::kWhole ? kMaxTileWidth : kMaxTileWidth / 2;
  while (width > kMinTileWidth && down * across(width) < wanted) width /= 2;
  const int64_t cost =
      std::min(c.rows, kTileHeight) * std::min(c.columns, width) * (a.columns + 8) * kParts<T> * kParts<T> / 8;
  share_out(context, down * across(width), cost, [&](int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last; ++tile) {
      const int64_t top = tile % down * kTileHeight;
      const int64_t bottom = std::min(top + kTileHeight, c.rows);
      const int64_t left = tile / down * width;
      const int64_t right = std::min(left + width, extent == Extent::kWhole ? c.columns : bottom);
      if (left >= right) continue;
      compute(a.row_range(top, bottom), b.column_range(left, right), c.part(top, left, bottom - top, right - left));
    }
  });
}

}  // namespace

template <class T>
void multiply(KernelContext& context, Block<T> a, Block<T> b, Block<T> c) {
  if (a.columns == 0) return c.fill(0);
  for_each_tile(context, a, b, c, Extent::kWhole, [](Block<T> rows, Block<T> columns, Block<T> tile) {
    if (rows.columns > kMaxPlainTerms) return contract_tile(rows, columns, tile);
    tile.fill(0);
    add_terms(rows, columns, 1, tile);
  });
}

template <class T>
void subtract_product(KernelContext& context, Block<T> a, Block<T> b, Block<T> c, Extent extent) {
  for_each_tile(context, a, b, c, extent, [](Block<T> rows, Block<T> columns, Block<T> tile) {
    if (rows.columns <= kMaxPlainTerms) return add_terms(rows, columns, -1, tile);
    const Matrix<T> product(tile.rows, tile.columns);
    contract_tile(rows, columns, product);
    subtract(product, tile);
  });
}

#define RUNNEL_INSTANTIATE(T)                                           \
  template void multiply(KernelContext&, Block<T>, Block<T>, Block<T>); \
  template void subtract_product(KernelContext&, Block<T>, Block<T>, Block<T>, Extent);
RUNNEL_INSTANTIATE(double)
RUNNEL_INSTANTIATE(ComplexNumber)

}  // namespace runnel::cpu::linalg
