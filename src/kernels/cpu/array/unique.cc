// Finding equal elements. As with ==, the two zeros are equal, and a NaN equals nothing.
#include <algorithm>
#include <bit>

#include "backend/kernel_table.h"
#include "base/tstring.h"
#include "kernels/cpu/array/keys.h"
#include "kernels/cpu/array/movement.h"

namespace runnel::cpu {
namespace {

constexpr DTypeSet kComparableTypes = RealTypes::kSet | DType::kBool | DType::kString;

// Classes of equal items, numbered in the order in which they first appear.
struct Classes {
  int64_t* of_item;
  int64_t* first_item;
  int64_t count;
};

uint64_t mix(uint64_t value) { return (value ^ (value >> 32)) * 0x9e3779b97f4a7c15U; }

// An item that differs from itself stays out of the table, where many such would all collide.
template <class Hash, class Equal>
Classes classify(KernelContext& context, int64_t items, const Hash& hash, const Equal& equal) {
  Classes classes{context.scratch<int64_t>(items), context.scratch<int64_t>(items), 0};
  const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(items))) + 1;
  const int64_t slot_count = int64_t{1} << bits;
  auto* slots = context.scratch<int64_t>(slot_count);
  std::fill_n(slots, slot_count, -1);
  for (int64_t item = 0; item < items; ++item) {
    if (equal(item, item)) {
      uint64_t slot = mix(hash(item)) >> (64 - bits);
      while (slots[slot] >= 0 && !equal(slots[slot], item)) slot = (slot + 1) & (slot_count - 1);
      if (slots[slot] >= 0) {
        classes.of_item[item] = classes.of_item[slots[slot]];
        continue;
      }
      slots[slot] = item;
    }
    classes.first_item[classes.count] = item;
    classes.of_item[item] = classes.count++;
  }
  return classes;
}

// The items are the elements of each tensor in turn.
Classes classify_elements(KernelContext& context, std::initializer_list<TensorView> tensors) {
  const DType dtype = tensors.begin()->dtype();
  int64_t items = 0;
  for (const TensorView& tensor : tensors) items += tensor.size();
  int64_t filled = 0;
  if (dtype == DType::kString) {
    auto* texts = context.scratch<std::string_view>(items);
    for (const TensorView& tensor : tensors) {
      for (const TString& text : tensor.values<TString>()) texts[filled++] = text.view();
    }
    return classify(
        context, items, [=](int64_t i) { return std::hash<std::string_view>()(texts[i]); },
        [=](int64_t i, int64_t j) { return texts[i] == texts[j]; });
  }
  auto* keys = context.scratch<uint64_t>(items);
  for (const TensorView& tensor : tensors) {
    KeyReader(tensor).read(0, tensor.size(), keys + filled);
    filled += tensor.size();
  }
  const bool has_nans = is_floating(dtype);
  return classify(
      context, items, [=](int64_t i) { return keys[i]; },
      [=](int64_t i, int64_t j) { return keys[i] == keys[j] && !(has_nans && keys[i] == kNanKey); });
}

// The items are the slices along an axis, which are equal if their elements' classes are.
Classes classify_slices(KernelContext& context, const TensorView& x, int axis) {
  const Classes elements = classify_elements(context, {x});
  if (x.size() == x.dim(axis)) return elements;
  const Dims shape = x.shape();
  const View slices =
      View::whole({product_of(shape, 0, axis), shape[axis], product_of(shape, axis + 1, x.rank())}).permuted({1, 0, 2});
  const int64_t length = slices.sizes[1] * slices.sizes[2];
  auto* rows = context.scratch<int64_t>(x.size());
  device::copy_view(context, DType::kInt64, elements.of_item, slices, rows, View::whole(slices.sizes));
  const auto hash = [=](int64_t i) {
    uint64_t value = 0;
    for (int64_t k = 0; k < length; ++k) value = mix(value + rows[i * length + k]);
    return value;
  };
  return classify(context, shape[axis], hash, [=](int64_t i, int64_t j) {
    return std::equal(rows + i * length, rows + (i + 1) * length, rows + j * length);
  });
}

struct Unique {
  void operator()(KernelContext& context) const {
    const TensorView x = context.input(0);
    const Dims axes = context.input_count() > 1 ? context.input(1).require_rank(1, "axis").to_ints() : Dims();
    require(axes.size() <= 1, "axis must have at most one element, but is ", axes);
    if (axes.empty()) x.require_rank(1, "x");
    const int axis = axes.empty() ? 0 : canonical_axis(axes[0], x.rank());
    const Classes classes = classify_slices(context, x, axis);

    Dims shape = x.shape();
    shape[axis] = classes.count;
    const MutableTensorView y = context.allocate_output(0, shape);
    const RunCopier run(x.dtype(), product_of(shape, axis + 1, x.rank()));
    const int64_t tables = y.size() == 0 ? 0 : product_of(shape, 0, axis);
    for (int64_t table = 0; table < tables; ++table) {
      run.gather(classes.count, classes.first_item, x.data<char>() + table * x.dim(axis) * run.bytes(), nullptr,
                 y.data<char>() + table * classes.count * run.bytes());
    }
    output_ints(context, 1, {x.dim(axis)}, classes.of_item);
    if (context.output_count() < 3) return;
    auto* counts = context.scratch<int64_t>(classes.count);
    std::fill_n(counts, classes.count, 0);
    for (int64_t i = 0; i < x.dim(axis); ++i) ++counts[classes.of_item[i]];
    output_ints(context, 2, {classes.count}, counts);
  }
};

struct ListDiff {
  void operator()(KernelContext& context) const {
    const TensorView x = context.input(0).require_rank(1, "x");
    const TensorView y = context.input(1).require_rank(1, "y");
    const Classes classes = classify_elements(context, {y, x});
    auto* kept = context.scratch<int64_t>(x.size());
    int64_t count = 0;
    for (int64_t i = 0; i < x.size(); ++i) {
      if (classes.first_item[classes.of_item[y.size() + i]] >= y.size()) kept[count++] = i;
    }
    gather_rows(context, x.raw(), kept, 1, context.allocate_output(0, {count}));
    output_ints(context, 1, {count}, kept);
  }
};

}  // namespace

void register_unique_kernels(KernelTable& table) {
  for (const char* op : {"Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2"}) {
    table.add_untyped<Unique>(op).types(kComparableTypes);
  }
  table.add_untyped<ListDiff>("ListDiff").types(kComparableTypes);
}

}  // namespace runnel::cpu
