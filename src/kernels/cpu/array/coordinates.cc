// Ops that give the coordinates of elements.
#include <algorithm>

#include "backend/kernel_table.h"
#include "kernels/cpu/array/movement.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

// Returns how many elements are not zero.
template <class T>
int64_t mark_nonzero(const void* data, int64_t first, int64_t last, bool* marks) {
  int64_t count = 0;
  for (int64_t i = first; i < last; ++i) {
    const T value = static_cast<const T*>(data)[i];
    if constexpr (kIsComplex<T>) {
      marks[i] = value.re != 0 || value.im != 0;
    } else {
      marks[i] = widen(value) != 0;
    }
    count += marks[i] ? 1 : 0;
  }
  return count;
}

void write_coordinates(const Dims& shape, const bool* marks, int64_t first, int64_t last, int64_t* target) {
  Dims coordinates = coordinates_of(shape, first);
  int64_t* const place = coordinates.data();
  const int rank = shape.size();
  for (int64_t i = first; i < last; ++i) {
    if (marks[i]) {
      for (int axis = 0; axis < rank; ++axis) *target++ = place[axis];
    }
    for (int axis = rank - 1; axis >= 0 && ++place[axis] == shape[axis]; --axis) place[axis] = 0;
  }
}

struct Where {
  explicit Where(const KernelSetup& setup) {
    dispatch(NumericTypes{}, setup.dtype == DType::kBool ? DType::kUint8 : setup.dtype,
             [&]<class T>() { mark = mark_nonzero<T>; });
  }

  void operator()(KernelContext& context) const {
    constexpr int64_t kBlock = 8192;
    const TensorView input = context.input(0);
    const int64_t blocks = ceil_div(input.size(), kBlock);
    const auto block_end = [&](int64_t block) { return std::min((block + 1) * kBlock, input.size()); };
    bool* marks = context.scratch<bool>(input.size());
    Dims found_before = Dims::filled(blocks + 1, 0);
    context.parallel_tasks(blocks, [&](int64_t block, int /*worker*/) {
      found_before[block + 1] = mark(input.raw(), block * kBlock, block_end(block), marks);
    });
    for (int64_t block = 0; block < blocks; ++block) found_before[block + 1] += found_before[block];
    auto* coordinates = context.allocate_output(0, {found_before.back(), input.rank()}).data<int64_t>();
    context.parallel_tasks(blocks, [&](int64_t block, int /*worker*/) {
      write_coordinates(input.shape(), marks, block * kBlock, block_end(block),
                        coordinates + found_before[block] * input.rank());
    });
  }

  int64_t (*mark)(const void* data, int64_t first, int64_t last, bool* marks) = nullptr;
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
