#include <utility>

#include "kernels/cuda/products/tile.cuh"

namespace runnel::cuda {
namespace {

template <size_t kIndex>
struct FloatSize {
  static constexpr TileShape kShape = kFloatTiles[kIndex];
};

struct DoubleSize {
  static constexpr TileShape kShape = kDoubleTile;
};

// Which factors are contiguous along the terms. If only `b` is, it is read element by element, as if neither were.
enum class AlongTerms { kNeither, kA, kBoth };

using TileKernel = void (*)(TileArguments);

template <class T, class Size>
TileKernel kernel_for(AlongTerms along_terms) {
  if (along_terms == AlongTerms::kNeither) return multiply_tile<T, Size, false, false>;
  return along_terms == AlongTerms::kA ? multiply_tile<T, Size, true, false> : multiply_tile<T, Size, true, true>;
}

template <size_t... kIndices>
TileKernel float_kernel(int tile, AlongTerms along_terms, std::index_sequence<kIndices...> /*all tiles*/) {
  return std::array{kernel_for<float, FloatSize<kIndices>>(along_terms)...}[tile];
}

AlongTerms direction_of(const Matrices& matrices) {
  const Loop term = matrices.inner.innermost();
  if (term.a != 1 && matrices.rows.innermost().a == 1) return AlongTerms::kNeither;
  return term.b == 1 && matrices.columns.innermost().b != 1 ? AlongTerms::kBoth : AlongTerms::kA;
}

// Whether the elements of a tensor come in aligned packs along one of the nests, each all inside the image or outside.
bool comes_in_packs(const Matrices& matrices, const Loops& along, int64_t Axis::*tensor, const void* data,
                    DType dtype) {
  const auto pack = static_cast<int64_t>(kPackBytes / element_size(dtype));
  const Loop run = along.innermost();
  if (run.*tensor != 1 || run.size % pack != 0 || (tensor == &Axis::a && run.may_leave_image())) return false;
  for (const Loops* loops : {&matrices.batch, &matrices.rows, &matrices.columns, &matrices.inner}) {
    for (const Loop& loop : *loops) {
      if (loop.*tensor % pack != 0 && &loop + 1 != along.end()) return false;
    }
  }
  return are_aligned(kPackBytes, data);
}

}  // namespace

bool fits_tiles(const Product& product, const Matrices& matrices) {
  for (const Loops* loops : {&matrices.batch, &matrices.rows, &matrices.columns, &matrices.inner}) {
    if (!Nest<int32_t>::holds(*loops)) return false;
  }
  return product.inner.count() > 0 && product.has_small_indices();
}

bool multiply_in_tiles(KernelContext& context, const Product& product, const Matrices& matrices, const Addresses& at,
                       int tile, const ChainCut& cut, const Epilogue& epilogue) {
  const bool is_float = at.dtype == DType::kFloat;
  const TileShape& shape = is_float ? kFloatTiles[tile] : kDoubleTile;
  const AlongTerms along_terms = direction_of(matrices);
  const void* a = matrices.swaps_factors ? at.b : at.a;
  const void* b = matrices.swaps_factors ? at.a : at.b;
  const Loops& along_a = along_terms == AlongTerms::kNeither ? matrices.rows : matrices.inner;
  const Loops& along_b = along_terms == AlongTerms::kBoth ? matrices.inner : matrices.columns;
  const bool packs_c = comes_in_packs(matrices, matrices.columns, &Axis::c, at.c, at.dtype);
  const bool has_epilogue = packs_c && epilogue.suits_packs();
  const int64_t column_tiles = ceil_div(matrices.columns.count(), shape.columns);
  const int64_t row_tiles = ceil_div(matrices.rows.count(), shape.rows);
  const TileArguments arguments{.a = a,
                                .b = b,
                                .c = at.c,
                                .packs_a = comes_in_packs(matrices, along_a, &Axis::a, a, at.dtype),
                                .packs_b = comes_in_packs(matrices, along_b, &Axis::b, b, at.dtype),
                                .packs_c = packs_c,
                                .chain_length = static_cast<int>(cut.length),
                                .chain_stride = cut.stride,
                                .column_tiles = Divisor<uint32_t>(column_tiles),
                                .row_tiles = Divisor<uint32_t>(row_tiles),
                                .chains = Divisor<uint32_t>(cut.count),
                                .channels = Divisor<uint32_t>(epilogue.channels),
                                .bounds = ImageBounds<int32_t>(product),
                                .batch = Nest<int32_t>(matrices.batch),
                                .rows = Nest<int32_t>(matrices.rows),
                                .columns = Nest<int32_t>(matrices.columns),
                                .inner = Nest<int32_t>(matrices.inner),
                                .epilogue = has_epilogue ? epilogue : Epilogue()};
  const TileKernel kernel = is_float
                                ? float_kernel(tile, along_terms, std::make_index_sequence<std::size(kFloatTiles)>())
                                : kernel_for<double, DoubleSize>(along_terms);
  const int64_t blocks = column_tiles * row_tiles * cut.count * matrices.batch.count();
  launch(context, kernel, {static_cast<unsigned>(blocks), static_cast<unsigned>(shape.threads())}, arguments);
  return has_epilogue;
}

}  // namespace runnel::cuda
