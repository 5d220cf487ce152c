#include "kernels/cpu/segment/reduce.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/cpu/segment/fold.h"
#include "numerics/segment_ops.h"

namespace runnel::cpu {
namespace {

// Wider rows are cut into stripes, whose totals stay in the first-level cache and which threads can share out.
constexpr int64_t kStripeBytes = 8192;
// Beyond this many output rows for each entry, it is quicker to visit only the rows that have entries.
constexpr int64_t kSparseRatio = 4;

// The groups of more than one chunk. Their chunks' totals are the entries of the next level.
struct LongGroups {
  LongGroups(const Groups& groups, const int64_t* original_sizes) {
    if (groups.entry_count() <= kSegmentChunk) return;
    for (int64_t group = 0; group < groups.count; ++group) {
      const int64_t size = groups.size(group);
      if (size <= kSegmentChunk) continue;
      members.push_back(group);
      offsets.push_back((offsets.empty() ? 0 : offsets.back()) + ceil_div(size, kSegmentChunk));
      targets.push_back(groups.target(group));
      sizes.push_back(original_sizes ? original_sizes[group] : size);
    }
    if (!members.empty()) offsets.insert(offsets.begin(), 0);
  }

  int64_t first_entry_of(int64_t group) const {
    return offsets[std::lower_bound(members.begin(), members.end(), group) - members.begin()];
  }
  Groups as_groups() const { return {static_cast<int64_t>(members.size()), offsets.data(), nullptr, targets.data()}; }

  std::vector<int64_t> members;
  std::vector<int64_t> offsets;
  std::vector<int64_t> targets;
  std::vector<int64_t> sizes;
};

// What stays the same from level to level.
struct Destination {
  SegmentRule rule;
  DType dtype;
  char* data;
};

// One pass, which finishes the groups of one chunk and leaves the others' totals to the next.
//
// Work is shared out along a line on which every entry and every group takes one step, so neither a giant group nor a
// run of empty ones falls to a single thread. A chunk belongs to the range in which it starts.
class Level {
 public:
  Level(const Destination& destination, Rows source, const Groups& groups, const int64_t* original_sizes)
      : destination_(destination),
        source_(source),
        groups_(groups),
        original_sizes_(original_sizes),
        long_groups_(groups, original_sizes),
        fold_(fold_loops(source.dtype, destination.rule.reduction).fold),
        output_loops_(fold_loops(destination.dtype, destination.rule.reduction)),
        total_dtype_(segment::total_dtype(source.dtype)),
        source_bytes_(static_cast<int64_t>(element_size(source.dtype))),
        total_bytes_(static_cast<int64_t>(element_size(total_dtype_))),
        output_bytes_(static_cast<int64_t>(element_size(destination.dtype))) {}

  void run(KernelContext& context) {
    const bool is_last = long_groups_.members.empty();
    if (!is_last) next_entries_ = context.scratch<char>(long_groups_.offsets.back() * source_.width * total_bytes_);

    const int64_t stripe_width = std::min(source_.width, kStripeBytes / total_bytes_);
    const int64_t steps = start_of(groups_.count);
    const int64_t cycles_per_step = 4 + stripe_width * total_bytes_ / 8;
    context.parallel_for(ceil_div(source_.width, stripe_width) * steps, cycles_per_step,
                         [&](int64_t first, int64_t last) {
                           for (int64_t stripe = first / steps; stripe * steps < last; ++stripe) {
                             const int64_t column = stripe * stripe_width;
                             reduce_range(column, std::min(stripe_width, source_.width - column),
                                          first - stripe * steps, std::min(steps, last - stripe * steps));
                           }
                         });

    if (is_last) return;
    const Rows totals{total_dtype_, next_entries_, source_.width};
    Level(destination_, totals, long_groups_.as_groups(), long_groups_.sizes.data()).run(context);
  }

 private:
  int64_t start_of(int64_t group) const { return groups_.offsets[group] + group; }

  int64_t group_at(int64_t step) const {
    int64_t low = 0;
    for (int64_t high = groups_.count; high - low > 1;) {
      const int64_t middle = low + (high - low) / 2;
      (start_of(middle) <= step ? low : high) = middle;
    }
    return low;
  }

  void reduce_range(int64_t column, int64_t width, int64_t first_step, int64_t last_step) const {
    alignas(64) char totals[kStripeBytes];
    Chunk chunk{static_cast<const char*>(source_.data) + column * source_bytes_, width,
                source_.is_repeated ? 0 : source_.width, groups_.rows, groups_.entry_count()};
    for (int64_t group = group_at(first_step); start_of(group) < last_step; ++group) {
      const int64_t size = groups_.size(group);
      if (size > kSegmentChunk) {
        fold_long_group(chunk, column, group, first_step - start_of(group), last_step - start_of(group));
        continue;
      }
      if (start_of(group) < first_step) continue;
      const SegmentRule& rule = destination_.rule;
      char* output = destination_.data + (groups_.target(group) * source_.width + column) * output_bytes_;
      if (size > 0) {
        chunk.first = groups_.offsets[group];
        chunk.last = chunk.first + size;
        fold_(chunk, totals);
        output_loops_.finish(rule.finish, totals, width, original_sizes_ ? original_sizes_[group] : size, output);
      } else if (rule.empty != Empty::kKeep) {
        output_loops_.fill(rule.empty, width, output);
      }
    }
  }

  // Folds the chunks that start from `first` up to `last`, counted from the group's first entry.
  void fold_long_group(Chunk chunk, int64_t column, int64_t group, int64_t first, int64_t last) const {
    const int64_t first_entry = long_groups_.first_entry_of(group);
    const int64_t last_index = ceil_div(std::min(last, groups_.size(group)), kSegmentChunk);
    for (int64_t index = ceil_div(std::max<int64_t>(first, 0), kSegmentChunk); index < last_index; ++index) {
      chunk.first = groups_.offsets[group] + index * kSegmentChunk;
      chunk.last = std::min(chunk.first + kSegmentChunk, groups_.offsets[group + 1]);
      fold_(chunk, next_entries_ + ((first_entry + index) * source_.width + column) * total_bytes_);
    }
  }

  Destination destination_;
  Rows source_;
  Groups groups_;
  const int64_t* original_sizes_;  // null on the first level
  LongGroups long_groups_;
  FoldLoop fold_;
  FoldLoops output_loops_;
  DType total_dtype_;
  int64_t source_bytes_;
  int64_t total_bytes_;
  int64_t output_bytes_;
  char* next_entries_ = nullptr;
};

}  // namespace

void reduce_groups(KernelContext& context, SegmentRule rule, Rows source, const Groups& groups,
                   const MutableTensorView& output) {
  if (output.size() == 0) return;
  const segment::Elements elements = segment::simplest_elements(output.dtype(), rule.reduction);
  source.dtype = segment::simplest_elements(source.dtype, rule.reduction).dtype;
  source.width *= elements.parts;
  rule.reduction = elements.reduction;
  Level({rule, elements.dtype, output.data<char>()}, source, groups, nullptr).run(context);
}

void reduce_by_key(KernelContext& context, SegmentRule rule, Rows source, IndexArray keys,
                   const MutableTensorView& output) {
  if (output.size() == 0) return;
  const int64_t key_count = output.size() / source.width;
  const int64_t row_bytes = source.width * static_cast<int64_t>(element_size(output.dtype()));
  Groups groups;
  if (rule.empty != Empty::kNeutral && key_count / kSparseRatio > keys.size) {
    if (rule.empty == Empty::kZero) {
      context.parallel_for(key_count, 1 + row_bytes / 16, [&](int64_t first, int64_t last) {
        std::memset(output.data<char>() + first * row_bytes, 0, (last - first) * row_bytes);
      });
    }
    groups = group_occurring_keys(context, keys, key_count);
  } else if ((row_bytes == 4 || row_bytes == 8) && !source.is_repeated) {
    // Such a row costs no more to move than its number, and is then read in sequence.
    void* moved = context.scratch<char>(keys.size * row_bytes);
    groups = move_by_key(context, keys, key_count, source.data, row_bytes, moved);
    source.data = moved;
  } else {
    groups = group_by_key(context, keys, key_count);
  }
  reduce_groups(context, rule, source, groups, output);
}

}  // namespace runnel::cpu
