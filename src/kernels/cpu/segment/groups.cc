#include "kernels/cpu/segment/groups.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace runnel::cpu {
namespace {

constexpr int64_t kCyclesPerKey = 2;
// A part of a sort is worth a thread only with this many keys.
constexpr int64_t kKeysPerPart = 16384;
// A digit's counters, and the cache lines being filled, then stay in the second-level cache.
constexpr int kDigitBits = 11;
// A sort finds a batch's positions before it stores there, so that the cache misses of each step overlap.
constexpr int64_t kKeysPerBatch = 256;

// A stable counting sort: stores item_of(i) in `sorted` for each i whose key is not negative, and returns the offsets.
// Each thread counts and then places one part of the input, so the result is the same however it is cut.
template <class Item, class KeyOf, class ItemOf>
const int64_t* counting_sort(KernelContext& context, int64_t size, int64_t key_count, KeyOf key_of, ItemOf item_of,
                             Item* sorted) {
  const int64_t parts = std::clamp<int64_t>(size / std::max(kKeysPerPart, key_count), 1, context.thread_count());
  const int64_t part_size = ceil_div(size, parts);
  auto* all_cursors = context.scratch<int64_t>(parts * key_count);
  // The parts work on copies of what they capture, which no store can alias.
  const auto for_each_part = [&](auto visit) {
    context.parallel_tasks(parts, [&](int64_t part, int /*worker*/) {
      visit(part * part_size, std::min(size, (part + 1) * part_size), all_cursors + part * key_count, key_of, item_of);
    });
  };

  for_each_part([key_count](int64_t first, int64_t last, int64_t* counts, KeyOf key_at, ItemOf /*item_at*/) {
    std::fill_n(counts, key_count, 0);
    for (int64_t i = first; i < last; ++i) {
      if (const int64_t key = key_at(i); key >= 0) ++counts[key];
    }
  });
  auto* offsets = context.scratch<int64_t>(key_count + 1);
  int64_t position = 0;
  for (int64_t key = 0; key < key_count; ++key) {
    offsets[key] = position;
    for (int64_t part = 0; part < parts; ++part) {
      position += std::exchange(all_cursors[part * key_count + key], position);
    }
  }
  offsets[key_count] = position;
  for_each_part([sorted](int64_t first, int64_t last, int64_t* cursors, KeyOf key_at, ItemOf item_at) {
    for (int64_t start = first; start < last; start += kKeysPerBatch) {
      const int64_t count = std::min(kKeysPerBatch, last - start);
      int64_t positions[kKeysPerBatch];
      for (int64_t i = 0; i < count; ++i) {
        const int64_t key = key_at(start + i);
        positions[i] = key < 0 ? -1 : cursors[key]++;
      }
      for (int64_t i = 0; i < count; ++i) {
        if (positions[i] >= 0) sorted[positions[i]] = item_at(start + i);
      }
    }
  });
  return offsets;
}

template <class Item, class ItemOf>
const int64_t* sort_by_key(KernelContext& context, IndexArray keys, int64_t key_count, ItemOf item_of, Item* sorted) {
  const auto sort = [&](const auto* typed) {
    return counting_sort(
        context, keys.size, key_count, [typed](int64_t i) { return typed[i]; }, item_of, sorted);
  };
  return keys.dtype == DType::kInt32 ? sort(static_cast<const int32_t*>(keys.data)) : sort(widened(context, keys));
}

template <size_t kRowBytes>
const int64_t* move_rows(KernelContext& context, IndexArray keys, int64_t key_count, const void* rows, void* moved) {
  using Row = std::array<unsigned char, kRowBytes>;
  const auto row_at = [rows](int64_t i) { return static_cast<const Row*>(rows)[i]; };
  return sort_by_key(context, keys, key_count, row_at, static_cast<Row*>(moved));
}

// Passes over whole batches of int32 values, with a loop that compilers vectorise.
int64_t skip_values_in_range(const void* data, int64_t first, int64_t last, int64_t lowest, int64_t limit) {
  const auto low = static_cast<int32_t>(std::clamp<int64_t>(lowest, INT32_MIN, INT32_MAX));
  const auto high = static_cast<int32_t>(std::clamp<int64_t>(limit, INT32_MIN, INT32_MAX));
  for (; first + kKeysPerBatch <= last; first += kKeysPerBatch) {
    const int32_t* batch = static_cast<const int32_t*>(data) + first;
    int32_t outside = 0;
    for (int64_t i = 0; i < kKeysPerBatch; ++i) outside += (batch[i] < low ? 1 : 0) + (batch[i] >= high ? 1 : 0);
    if (outside > 0) break;
  }
  return first;
}

struct KeyedRow {
  int64_t key;
  int64_t row;
};

// Sorts by one digit at a time, from the lowest, and leaves `entries` pointing at the result.
void radix_sort(KernelContext& context, KeyedRow*& entries, int64_t size, int64_t key_count) {
  const int key_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(key_count)));
  // Few entries do not repay many counters.
  const int digit_bits = std::clamp(static_cast<int>(std::bit_width(static_cast<uint64_t>(size))), 4, kDigitBits);
  const int64_t digits = int64_t{1} << digit_bits;
  auto* spare = context.scratch<KeyedRow>(size);
  for (int shift = 0; shift < key_bits; shift += digit_bits) {
    counting_sort(
        context, size, digits, [=](int64_t i) { return (entries[i].key >> shift) & (digits - 1); },
        [=](int64_t i) { return entries[i]; }, spare);
    std::swap(entries, spare);
  }
}

}  // namespace

void require_in_range(KernelContext& context, const char* role, IndexArray values, int64_t lowest, int64_t limit) {
  context.parallel_for(values.size, kCyclesPerKey, [&](int64_t first, int64_t last) {
    if (values.dtype == DType::kInt32) first = skip_values_in_range(values.data, first, last, lowest, limit);
    for (int64_t i = first; i < last; ++i) {
      const int64_t value = values[i];
      if (value < lowest || value >= limit) fail(Code::kInvalidArgument, describe_bad_index(role, i, value, limit));
    }
  });
}

void require_sorted(KernelContext& context, IndexArray ids, int64_t segment_count) {
  context.parallel_for(ids.size, kCyclesPerKey, [&](int64_t first, int64_t last) {
    int64_t previous = first == 0 ? 0 : ids[first - 1];
    for (int64_t i = first; i < last; ++i) {
      const int64_t id = ids[i];
      if (id < previous || id >= segment_count) {
        fail(Code::kInvalidArgument, describe_bad_sorted_id(i, id, segment_count));
      }
      previous = id;
    }
  });
}

const int64_t* widened(KernelContext& context, IndexArray values) {
  if (values.dtype == DType::kInt64) return static_cast<const int64_t*>(values.data);
  auto* wide = context.scratch<int64_t>(values.size);
  context.parallel_for(values.size, kCyclesPerKey, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) wide[i] = values[i];
  });
  return wide;
}

Groups group_sorted(KernelContext& context, IndexArray keys, int64_t key_count) {
  auto* offsets = context.scratch<int64_t>(key_count + 1);
  context.parallel_for(keys.size + 1, kCyclesPerKey, [&](int64_t first, int64_t last) {
    int64_t started = first == 0 ? -1 : keys[first - 1];
    for (int64_t i = first; i < last; ++i) {
      const int64_t key = i < keys.size ? keys[i] : key_count;
      while (started < key) offsets[++started] = i;
    }
  });
  return {key_count, offsets};
}

Groups group_by_key(KernelContext& context, IndexArray keys, int64_t key_count, const IndexArray* rows) {
  auto* sorted = context.scratch<int64_t>(keys.size);
  if (rows)
    return {key_count,
            sort_by_key(
                context, keys, key_count, [given = *rows](int64_t i) { return given[i]; }, sorted),
            sorted};
  return {key_count,
          sort_by_key(
              context, keys, key_count, [](int64_t i) { return i; }, sorted),
          sorted};
}

Groups move_by_key(KernelContext& context, IndexArray keys, int64_t key_count, const void* rows, int64_t row_bytes,
                   void* moved) {
  return {key_count, (row_bytes == 4 ? move_rows<4> : move_rows<8>)(context, keys, key_count, rows, moved)};
}

Groups group_occurring_keys(KernelContext& context, IndexArray keys, int64_t key_count) {
  auto* entries = context.scratch<KeyedRow>(keys.size);
  int64_t size = 0;
  for (int64_t i = 0; i < keys.size; ++i) {
    if (keys[i] >= 0) entries[size++] = {keys[i], i};
  }
  radix_sort(context, entries, size, key_count);

  auto* offsets = context.scratch<int64_t>(size + 1);
  auto* rows = context.scratch<int64_t>(size);
  auto* targets = context.scratch<int64_t>(size);
  int64_t count = 0;
  for (int64_t i = 0; i < size; ++i) {
    rows[i] = entries[i].row;
    if (i > 0 && entries[i].key == entries[i - 1].key) continue;
    offsets[count] = i;
    targets[count++] = entries[i].key;
  }
  offsets[count] = size;
  return {count, offsets, rows, targets};
}

}  // namespace runnel::cpu
