// Ops that give the coordinates of elements.
#include <algorithm>

#include "backend/kernel_table.h"
#include "kernels/cpu/array/movement.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

// Lists the positions from `first` on that are not zero, as offsets from it, and returns their number.
template <class T>
int64_t list_nonzero(const void* data, int64_t first, int64_t count, uint16_t* offsets) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    const T value = static_cast<const T*>(data)[first + i];
    offsets[found] = static_cast<uint16_t>(i);  // kept or overwritten, without an unpredictable branch
    if constexpr (kIsComplex<T>) {
      found += value.re != 0 || value.im != 0;
    } else {
      found += widen(value) != 0;
    }
  }
  return found;
}

// Divides only on entering another line of the last axis.
void write_coordinates(const Dims& shape, int64_t first, std::span<const uint16_t> offsets, int64_t* target) {
  if (shape.empty()) return;
  const int leading = shape.size() - 1;
  Dims line;
  int64_t line_start = -shape.back();
  for (const uint16_t offset : offsets) {
    const int64_t position = first + offset;
    if (position - shape.back() >= line_start) {
      line = coordinates_of(shape, position);
      line_start = position - line.back();
    }
    for (int axis = 0; axis < leading; ++axis) *target++ = line[axis];
    *target++ = position - line_start;
  }
}

struct Where {
  explicit Where(const KernelSetup& setup) {
    dispatch(NumericTypes{}, setup.dtype == DType::kBool ? DType::kUint8 : setup.dtype,
             [&]<class T>() { list = list_nonzero<T>; });
  }

  void operator()(KernelContext& context) const {
    constexpr int64_t kBlock = 8192;
    const TensorView input = context.input(0);
    const int64_t blocks = ceil_div(input.size(), kBlock);
    auto* offsets = context.scratch<uint16_t>(input.size());
    Dims found_before = Dims::filled(blocks + 1, 0);
    context.parallel_tasks(blocks, [&](int64_t block, int /*worker*/) {
      const int64_t first = block * kBlock;
      found_before[block + 1] = list(input.raw(), first, std::min(kBlock, input.size() - first), offsets + first);
    });
    for (int64_t block = 0; block < blocks; ++block) found_before[block + 1] += found_before[block];
    auto* coordinates = context.allocate_output(0, {found_before.back(), input.rank()}).data<int64_t>();
    context.parallel_tasks(blocks, [&](int64_t block, int /*worker*/) {
      const uint16_t* found = offsets + block * kBlock;
      write_coordinates(input.shape(), block * kBlock, {found, found + found_before[block + 1] - found_before[block]},
                        coordinates + found_before[block] * input.rank());
    });
  }

  int64_t (*list)(const void* data, int64_t first, int64_t count, uint16_t* offsets) = nullptr;
};

struct UnravelIndex {
  void operator()(KernelContext& context) const {
    if (context.input(0).rank() > 1) context.input(0).require_rank(1, "indices");
    const auto indices = wide_ints(context, context.input(0));
    const Dims dims = context.input(1).require_rank(1, "dims").to_ints();
    const int64_t size = element_count(dims);
    require(size > 0, "dims must be positive, but is ", dims);
    const int64_t count = std::ssize(indices);
    auto* result = context.scratch<int64_t>(checked_multiply(count, dims.size()));
    for (int64_t i = 0; i < count; ++i) {
      require(indices[i] >= 0 && indices[i] < size, "index ", indices[i], " is out of bounds for dims ", dims);
      const Dims coordinates = coordinates_of(dims, indices[i]);
      for (int axis = 0; axis < dims.size(); ++axis) result[axis * count + i] = coordinates[axis];
    }
    output_ints(context, 0, Dims{dims.size()}.append(context.input(0).shape()), result);
  }
};

}  // namespace

void register_coordinate_kernels(KernelTable& table) {
  table.add_untyped<Where>("Where").types(NumericTypes::kSet | DType::kBool);
  table.add_untyped<UnravelIndex>("UnravelIndex").typed_by("Tidx").types(IndexTypes::kSet);
}

}  // namespace runnel::cpu
