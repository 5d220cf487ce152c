// The best path through a CTC model's output: the likeliest class at each step, without the blanks.
#include <vector>

#include "backend/kernel_table.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

using Paths = std::vector<std::vector<int64_t>>;

// As the indices, values and shape of a sparse tensor.
void emit_paths(KernelContext& context, const Paths& paths) {
  int64_t total = 0;
  int64_t longest = 0;
  for (const auto& path : paths) {
    total += std::ssize(path);
    longest = maximum<int64_t>(longest, std::ssize(path));
  }
  auto* indices = context.allocate_output(0, {total, 2}).data<int64_t>();
  auto* values = context.allocate_output(1, {total}).data<int64_t>();
  for (int64_t item = 0; item < std::ssize(paths); ++item) {
    for (int64_t step = 0; step < std::ssize(paths[item]); ++step) {
      *indices++ = item;
      *indices++ = step;
      *values++ = paths[item][step];
    }
  }
  auto* shape = context.allocate_output(2, {2}).data<int64_t>();
  shape[0] = std::ssize(paths);
  shape[1] = longest;
}

template <class Real>
class CtcGreedyDecoder {
 public:
  explicit CtcGreedyDecoder(const Attrs& attrs)
      : merges_repeats_(attrs.get_bool("merge_repeated")), blank_index_(attrs.get_int("blank_index")) {}

  void operator()(KernelContext& context) const {
    const TensorView logits = context.input(0).require_rank(3, "the inputs");
    const TensorView lengths = context.input(1).require_rank(1, "sequence_length");
    const int64_t batch = logits.dim(1);
    const int64_t classes = logits.dim(2);
    require(lengths.size() == batch, "there are ", lengths.size(), " sequence lengths for a batch of ", batch);
    require(blank_index_ >= -classes && blank_index_ < classes, "blank_index ", blank_index_, " is out of range for ",
            classes, " classes");
    const int64_t blank = blank_index_ < 0 ? blank_index_ + classes : blank_index_;

    Paths paths(batch);
    Real* costs = context.allocate_output(3, {batch, 1}).data<Real>();
    context.parallel_for(batch, logits.dim(0) * classes, [&](int64_t first, int64_t last) {
      for (int64_t item = first; item < last; ++item) {
        const int32_t length = lengths.data<int32_t>()[item];
        require(length <= logits.dim(0), "sequence length ", length, " is above the ", logits.dim(0), " steps");
        Real cost = 0;
        for (int64_t step = 0, previous = -1; step < length; ++step) {
          const Real* row = logits.data<Real>() + (step * batch + item) * classes;
          int64_t best = 0;
          for (int64_t i = 1; i < classes; ++i) best = row[i] > row[best] ? i : best;
          cost -= row[best];
          if (best != blank && !(merges_repeats_ && best == previous)) paths[item].push_back(best);
          previous = best;
        }
        costs[item] = canonical(cost);
      }
    });
    emit_paths(context, paths);
  }

 private:
  bool merges_repeats_;
  int64_t blank_index_;
};

}  // namespace

void register_ctc_kernels(KernelTable& table) { table.add<CtcGreedyDecoder, Types<float, double>>("CTCGreedyDecoder"); }

}  // namespace runnel::cpu
