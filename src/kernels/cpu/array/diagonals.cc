// Reading and writing the diagonals of matrices.
#include "geometry/diagonals.h"

#include <algorithm>

#include "backend/kernel_table.h"
#include "kernels/cpu/array/movement.h"

namespace runnel::cpu {
namespace {

// What the three versions of each op share. The first has only the main diagonal, and the second no `align`.
class BandKernel {
 public:
  explicit BandKernel(const Attrs& attrs)
      : upper_on_left_(attrs.get_string_or("align", "LEFT_LEFT").starts_with("LEFT")),
        lower_on_left_(attrs.get_string_or("align", "LEFT_LEFT").ends_with("LEFT")) {}

 protected:
  static DiagonalBand band_at(const KernelContext& context, int input) {
    if (input >= context.input_count()) return DiagonalBand({0});
    if (context.input(input).rank() > 1) context.input(input).require_rank(1, "k");
    return DiagonalBand(context.input(input).to_ints());
  }

  static const char* padding_at(const KernelContext& context, int input) {
    return input < context.input_count() ? scalar_element(context.input(input), "padding_value") : kZeroElement;
  }

  // Calls copy(in_matrices, in_packed) with each diagonal's elements in all the matrices.
  void for_each_diagonal(const DiagonalBand& band, const Dims& shape, Callback<const View&, const View&> copy) const {
    if (element_count(shape) == 0) return;
    const int64_t batch = product_of(shape, 0, shape.size() - 2);
    const int64_t rows = shape[shape.size() - 2];
    const int64_t columns = shape.back();
    const int64_t longest = band.longest(rows, columns);
    for (int64_t k = std::max(band.lower, 1 - rows); k <= std::min(band.upper, columns - 1); ++k) {
      const int64_t length = DiagonalBand({k}).longest(rows, columns);
      const int64_t gap = (k > 0 ? upper_on_left_ : lower_on_left_) ? 0 : longest - length;
      copy({{batch, length}, {rows * columns, columns + 1}, k > 0 ? k : -k * columns},
           {{batch, length}, {band.count() * longest, 1}, (band.upper - k) * longest + gap});
    }
  }

  void write_band(KernelContext& context, const DiagonalBand& band, const TensorView& packed,
                  const MutableTensorView& matrices) const {
    for_each_diagonal(band, matrices.shape(), [&](const View& in_matrices, const View& in_packed) {
      copy_view(context, packed, in_packed, matrices, in_matrices);
    });
  }

 private:
  bool upper_on_left_;
  bool lower_on_left_;
};

struct MatrixDiag : BandKernel {
  using BandKernel::BandKernel;

  void operator()(KernelContext& context) const {
    const DiagonalBand band = band_at(context, 1);
    const bool has_sizes = context.input_count() > 1;
    const Dims shape =
        band.matrices_shape(context.input(0).shape(), has_sizes ? context.input(2).to_int("num_rows") : -1,
                            has_sizes ? context.input(3).to_int("num_cols") : -1);
    write_band(context, band, context.input(0), allocate_filled(context, 0, shape, padding_at(context, 4)));
  }
};

struct MatrixSetDiag : BandKernel {
  using BandKernel::BandKernel;

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const DiagonalBand band = band_at(context, 2);
    const Dims expected = band.packed_shape(input.shape());
    const Dims given = context.input(1).shape();
    require(given == expected, "diagonal must have shape ", expected, ", but has ", given);
    write_band(context, band, context.input(1), output_copy(context, 0));
  }
};

struct MatrixDiagPart : BandKernel {
  using BandKernel::BandKernel;

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const DiagonalBand band = band_at(context, 1);
    const MutableTensorView packed =
        allocate_filled(context, 0, band.packed_shape(input.shape()), padding_at(context, 2));
    for_each_diagonal(band, input.shape(), [&](const View& in_matrices, const View& in_packed) {
      copy_view(context, input, in_matrices, packed, in_packed);
    });
  }
};

View main_diagonal(int64_t side) { return {{side}, {side + 1}}; }

struct Diag {
  void operator()(KernelContext& context) const {
    const TensorView diagonal = context.input(0).require_rank_at_least(1, "diagonal");
    const MutableTensorView output =
        allocate_filled(context, 0, diagonal.shape().append(diagonal.shape()), kZeroElement);
    copy_view(context, diagonal, View::whole({diagonal.size()}), output, main_diagonal(diagonal.size()));
  }
};

struct DiagPart {
  void operator()(KernelContext& context) const {
    const Dims shape = half_shape(context.input(0).shape());
    output_view(context, 0, main_diagonal(element_count(shape)), shape);
  }
};

struct MatrixBandPart {
  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0).require_rank_at_least(2, "input");
    const int64_t rows = input.dim(input.rank() - 2);
    const int64_t columns = input.dim(input.rank() - 1);
    const int64_t below = context.input(1).to_int("num_lower");
    const int64_t above = context.input(2).to_int("num_upper");
    require(below <= rows && above <= columns, "num_lower ", below, " and num_upper ", above,
            " must not exceed the sizes of a ", rows, " by ", columns, " matrix");
    const MutableTensorView output = context.allocate_output(0, input.shape());
    if (input.size() == 0) return;
    const RunCopier element(input.dtype(), 1);
    const int64_t width = element.bytes();
    context.parallel_for(input.size() / columns, 30 + copy_cost(columns * width), [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        const int64_t row = line % rows;
        const int64_t begin = below < 0 ? 0 : std::clamp<int64_t>(row - below, 0, columns);
        const int64_t end = above < 0 ? columns : std::min(row + above + 1, columns);
        const char* source = input.data<char>() + line * columns * width;
        char* target = output.data<char>() + line * columns * width;
        element.copy_each(begin, kZeroElement, 0, target, width);
        element.copy_each(end - begin, source + begin * width, width, target + begin * width, width);
        element.copy_each(columns - end, kZeroElement, 0, target + end * width, width);
      }
    });
  }
};

}  // namespace

void register_diagonal_kernels(KernelTable& table) {
  for (const char* op : {"MatrixDiag", "MatrixDiagV2", "MatrixDiagV3"}) {
    table.add_untyped<MatrixDiag>(op).types(kDataTypes);
  }
  for (const char* op : {"MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3"}) {
    table.add_untyped<MatrixSetDiag>(op).types(kDataTypes).in_place({0});
  }
  for (const char* op : {"MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3"}) {
    table.add_untyped<MatrixDiagPart>(op).types(kDataTypes);
  }
  table.add_untyped<Diag>("Diag").types(InexactTypes::kSet | IndexTypes::kSet);
  table.add_untyped<DiagPart>("DiagPart").types(InexactTypes::kSet | IndexTypes::kSet);
  table.add_untyped<MatrixBandPart>("MatrixBandPart").types(kDataTypes);
}

}  // namespace runnel::cpu
