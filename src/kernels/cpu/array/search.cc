// Searching sorted rows, and finding the largest elements of a row.
#include <algorithm>
#include <bit>

#include "backend/kernel_table.h"
#include "kernels/cpu/array/keys.h"
#include "kernels/cpu/array/movement.h"

namespace runnel::cpu {
namespace {

enum class Bound { kLower, kUpper };

// A NaN is neither above nor below anything, so it counts as a tie.
struct SearchSorted {
  explicit SearchSorted(Bound bound) : passes_equals(bound == Bound::kUpper) {}

  void operator()(KernelContext& context) const {
    const TensorView sorted = context.input(0).require_rank(2, "sorted_inputs");
    const TensorView values = context.input(1).require_rank(2, "values");
    require(sorted.dim(0) == values.dim(0), "sorted_inputs has ", sorted.dim(0), " rows, but values has ",
            values.dim(0));
    const KeyReader sorted_keys(sorted);
    const KeyReader value_keys(values);
    const bool has_nans = is_floating(sorted.dtype());
    const int64_t length = sorted.dim(1);
    auto* positions = context.scratch<int64_t>(values.size());
    const auto steps = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(length)));
    context.parallel_for(values.size(), 20 * (steps + 1), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t row_start = i / values.dim(1) * length;
        const uint64_t key = value_keys[i];
        int64_t low = 0;
        for (int64_t high = length; low < high;) {
          const int64_t middle = low + (high - low) / 2;
          const uint64_t found = sorted_keys[row_start + middle];
          const bool is_tie = found == key || (has_nans && (found == kNanKey || key == kNanKey));
          if (is_tie ? passes_equals : found < key) {
            low = middle + 1;
          } else {
            high = middle;
          }
        }
        positions[i] = low;
      }
    });
    output_ints(context, 0, values.shape(), positions);
  }

  bool passes_equals;
};

template <class T>
struct Bucketize {
  explicit Bucketize(const Attrs& attrs) : boundaries(attrs.get_floats("boundaries")) {
    require(std::is_sorted(boundaries.begin(), boundaries.end()), "boundaries must be sorted");
  }

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    auto* buckets = context.allocate_output(0, input.shape()).data<int32_t>();
    context.parallel_for(input.size(), 30, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const auto above = std::upper_bound(boundaries.begin(), boundaries.end(), input.data<T>()[i]);
        buckets[i] = static_cast<int32_t>(above - boundaries.begin());
      }
    });
  }

  std::vector<float> boundaries;
};

// Finds the k largest elements of rows. NaN ranks highest, and of equal elements the earlier, so the answer is unique.
class LargestElements {
 public:
  LargestElements(const TensorView& input, int64_t length, int64_t k) : keys_(input), length_(length), k_(k) {}

  void find(int64_t row, int64_t* columns) {
    candidates_.clear();
    const int64_t start = row * length_;
    const int64_t end = start + length_;
    // Pruning whenever the candidates have doubled keeps the work linear, and lets most elements be skipped.
    int64_t weakest = -1;
    for (int64_t i = start; i < end; i = weakest < 0 ? i + 1 : keys_.next_above(weakest, i + 1, end)) {
      candidates_.push_back({keys_[i], i - start});
      if (std::ssize(candidates_) < 2 * k_) continue;
      keep_best();
      weakest = start + candidates_.back().column;
    }
    keep_best();
    std::sort(candidates_.begin(), candidates_.end());
    for (int64_t i = 0; i < k_; ++i) columns[i] = candidates_[i].column;
  }

 private:
  struct Candidate {
    uint64_t key;
    int64_t column;

    bool operator<(const Candidate& other) const { return key != other.key ? key > other.key : column < other.column; }
  };

  void keep_best() {
    std::nth_element(candidates_.begin(), candidates_.begin() + (k_ - 1), candidates_.end());
    candidates_.resize(k_);
  }

  KeyReader keys_;
  int64_t length_;
  int64_t k_;
  std::vector<Candidate> candidates_;
};

// The result is sorted even where the op leaves its order open.
struct TopK {
  explicit TopK(const Attrs& attrs) : fixed_k(attrs.get_int_or("k", 0)) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0).require_rank_at_least(1, "input");
    const int64_t k = context.input_count() > 1 ? context.input(1).to_int("k") : fixed_k;
    Dims shape = input.shape();
    const int64_t length = shape.back();
    require(k >= 0 && k <= length, "k must be in [0, ", length, "], the input's last size, but is ", k);
    shape.back() = k;
    const MutableTensorView values = context.allocate_output(0, shape);
    auto* columns = context.scratch<int64_t>(values.size());
    const RunCopier element(input.dtype(), 1);
    context.parallel_for(k == 0 ? 0 : values.size() / k, length + 300 * k, [&](int64_t first, int64_t last) {
      LargestElements largest(input, length, k);
      for (int64_t row = first; row < last; ++row) {
        largest.find(row, columns + row * k);
        element.gather(k, columns + row * k, input.data<char>() + row * length * element.bytes(), nullptr,
                       values.data<char>() + row * k * element.bytes());
      }
    });
    output_ints(context, 1, shape, columns);
  }

  int64_t fixed_k;
};

// A target that ties for the last place is in. One that is out of range, or in a row that is not finite, is out.
struct InTopK {
  explicit InTopK(const Attrs& attrs) : fixed_k(attrs.get_int_or("k", 0)) {}

  void operator()(KernelContext& context) const {
    const TensorView predictions = context.input(0).require_rank(2, "predictions");
    const auto targets = wide_ints(context, context.input(1).require_rank(1, "targets"));
    const int64_t k = context.input_count() > 2 ? context.input(2).to_int("k") : fixed_k;
    require(predictions.dim(0) == std::ssize(targets), "predictions has ", predictions.dim(0), " rows, but there are ",
            targets.size(), " targets");
    const int64_t classes = predictions.dim(1);
    bool* is_in = context.allocate_output(0, {predictions.dim(0)}).data<bool>();
    context.parallel_for(predictions.dim(0), 2 * classes, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const float* scores = predictions.data<float>() + row * classes;
        bool is_valid = targets[row] >= 0 && targets[row] < classes;
        int64_t better = 0;
        for (int64_t i = 0; is_valid && i < classes; ++i) {
          is_valid = __builtin_isfinite(scores[i]);
          better += scores[i] > scores[targets[row]] ? 1 : 0;
        }
        is_in[row] = is_valid && better < k;
      }
    });
  }

  int64_t fixed_k;
};

}  // namespace

void register_search_kernels(KernelTable& table) {
  table.add_untyped<SearchSorted>("LowerBound", Bound::kLower).types(RealTypes::kSet);
  table.add_untyped<SearchSorted>("UpperBound", Bound::kUpper).types(RealTypes::kSet);
  table.add<Bucketize, Join<Types<float, double>, IndexTypes>>("Bucketize");
  for (const char* op : {"TopK", "TopKV2"}) table.add_untyped<TopK>(op).types(RealTypes::kSet);
  for (const char* op : {"InTopK", "InTopKV2"}) table.add_untyped<InTopK>(op).types(IndexTypes::kSet);
}

}  // namespace runnel::cpu
