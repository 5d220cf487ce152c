// Decoding a CTC model's output.
#include <algorithm>
#include <vector>

#include "backend/kernel_table.h"
#include "kernels/cpu/signal/beam_search.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

using Paths = std::vector<std::vector<int64_t>>;

// As the indices, values and shape of a sparse tensor. Each of the three is a list of outputs, by `rank`.
void emit_paths(KernelContext& context, const Paths& paths, int rank) {
  const int ranks = context.output_count() / 3;
  int64_t total = 0;
  int64_t longest = 0;
  for (const auto& path : paths) {
    total += std::ssize(path);
    longest = maximum<int64_t>(longest, std::ssize(path));
  }
  auto* indices = context.allocate_output(rank, {total, 2}).data<int64_t>();
  auto* values = context.allocate_output(ranks + rank, {total}).data<int64_t>();
  for (int64_t item = 0; item < std::ssize(paths); ++item) {
    for (int64_t step = 0; step < std::ssize(paths[item]); ++step) {
      *indices++ = item;
      *indices++ = step;
      *values++ = paths[item][step];
    }
  }
  auto* shape = context.allocate_output(2 * ranks + rank, {2}).data<int64_t>();
  shape[0] = std::ssize(paths);
  shape[1] = longest;
}

// Checked against the inputs, which are [steps, batch, classes].
std::span<const int32_t> sequence_lengths(const KernelContext& context) {
  const TensorView logits = context.input(0).require_rank(3, "the inputs");
  const TensorView lengths = context.input(1).require_rank(1, "sequence_length");
  require(lengths.size() == logits.dim(1), "there are ", lengths.size(), " sequence lengths for a batch of ",
          logits.dim(1));
  for (const int32_t length : lengths.values<int32_t>()) {
    require(length <= logits.dim(0), "sequence length ", length, " is above the ", logits.dim(0), " steps");
  }
  return lengths.values<int32_t>();
}

// The likeliest class at each step, without the blanks.
template <class Real>
class CtcGreedyDecoder {
 public:
  explicit CtcGreedyDecoder(const Attrs& attrs)
      : merges_repeats_(attrs.get_bool("merge_repeated")), blank_index_(attrs.get_int("blank_index")) {}

  void operator()(KernelContext& context) const {
    const TensorView logits = context.input(0);
    const std::span<const int32_t> lengths = sequence_lengths(context);
    const int64_t batch = logits.dim(1);
    const int64_t classes = logits.dim(2);
    require(blank_index_ >= -classes && blank_index_ < classes, "blank_index ", blank_index_, " is out of range for ",
            classes, " classes");
    const int64_t blank = blank_index_ < 0 ? blank_index_ + classes : blank_index_;

    Paths paths(batch);
    Real* costs = context.allocate_output(3, {batch, 1}).data<Real>();
    context.parallel_for(batch, logits.dim(0) * classes, [&](int64_t first, int64_t last) {
      for (int64_t item = first; item < last; ++item) {
        Real cost = 0;
        for (int64_t step = 0, previous = -1; step < lengths[item]; ++step) {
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
    emit_paths(context, paths, 0);
  }

 private:
  bool merges_repeats_;
  int64_t blank_index_;
};

template <class Real>
class CtcBeamSearchDecoder {
 public:
  explicit CtcBeamSearchDecoder(const Attrs& attrs)
      : merges_repeats_(attrs.get_bool("merge_repeated")), width_(attrs.get_int("beam_width")) {}

  void operator()(KernelContext& context) const {
    const TensorView logits = context.input(0);
    const std::span<const int32_t> lengths = sequence_lengths(context);
    const int64_t batch = logits.dim(1);
    const int64_t classes = logits.dim(2);
    require(classes > 0, "the inputs must have at least the blank class");
    const int ranks = context.output_count() / 3;
    std::vector<Paths> paths(ranks, Paths(batch));
    Real* scores = context.allocate_output(3 * ranks, {batch, ranks}).data<Real>();
    context.parallel_tasks(batch, [&](int64_t item, int /*worker*/) {
      BeamSearch search(width_);
      for (int64_t step = 0; step < lengths[item]; ++step) {
        const Real* row = logits.data<Real>() + (step * batch + item) * classes;
        search.advance({row, row + classes});
      }
      require(search.size() >= ranks, "top_paths is ", ranks, ", but the search found only ", search.size());
      for (int rank = 0; rank < ranks; ++rank) {
        std::vector<int64_t>& path = paths[rank][item] = search.labels(rank);
        if (merges_repeats_) path.erase(std::unique(path.begin(), path.end()), path.end());
        scores[item * ranks + rank] = static_cast<Real>(search.log_probability(rank));
      }
    });
    for (int rank = 0; rank < ranks; ++rank) emit_paths(context, paths[rank], rank);
  }

 private:
  bool merges_repeats_;
  int64_t width_;
};

}  // namespace

void register_ctc_kernels(KernelTable& table) {
  table.add<CtcGreedyDecoder, Types<float, double>>("CTCGreedyDecoder");
  table.add<CtcBeamSearchDecoder, Types<float, double>>("CTCBeamSearchDecoder");
}

}  // namespace runnel::cpu
