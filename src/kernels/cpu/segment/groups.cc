#include "kernels/cpu/segment/groups.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace runnel::cpu {
namespace {

constexpr int64_t kCyclesPerKey = 2;
// A part of a sort is worth a thread only with this many keys.
constexpr int64_t kKeysPerPart = 16384;
// A digit's counters, and the cache lines being filled, then stay in the second-level cache.
constexpr int kDigitBits = 11;

// A stable counting sort, which calls place(position, i) for each i whose key is not negative. Returns the offsets.
// Each thread counts and then places one part of the input, so the result is the same however it is cut.
template <class KeyOf, class Place>
const int64_t* counting_sort(KernelContext& context, int64_t size, int64_t key_count, KeyOf key_of, Place place) {
  const int64_t parts = std::clamp<int64_t>(size / std::max(kKeysPerPart, key_count), 1, context.thread_count());
  const int64_t part_size = ceil_div(size, parts);
  auto* cursors = context.scratch<int64_t>(parts * key_count);
  const auto for_each_key = [&](auto visit) {
    context.parallel_tasks(parts, [&](int64_t part, int /*worker*/) {
      int64_t* own_cursors = cursors + part * key_count;
      const KeyOf own_key_of = key_of;  // a local, which no store can alias
      const int64_t last = std::min(size, (part + 1) * part_size);
      for (int64_t i = part * part_size; i < last; ++i) {
        if (const int64_t key = own_key_of(i); key >= 0) visit(own_cursors[key]++, i);
      }
    });
  };

  std::fill_n(cursors, parts * key_count, 0);
  for_each_key([](int64_t /*position*/, int64_t /*i*/) {});
  auto* offsets = context.scratch<int64_t>(key_count + 1);
  int64_t position = 0;
  for (int64_t key = 0; key < key_count; ++key) {
    offsets[key] = position;
    for (int64_t part = 0; part < parts; ++part) {
      int64_t& cursor = cursors[part * key_count + key];
      const int64_t count = cursor;
      cursor = position;
      position += count;
    }
  }
  offsets[key_count] = position;
  for_each_key(place);
  return offsets;
}

template <size_t kRowBytes>
const int64_t* move_rows(KernelContext& context, IndexArray keys, int64_t key_count, const void* rows, void* moved) {
  return counting_sort(
      context, keys.size, key_count, [keys](int64_t i) { return keys[i]; },
      [rows, moved](int64_t position, int64_t i) {
        std::memcpy(static_cast<char*>(moved) + position * kRowBytes, static_cast<const char*>(rows) + i * kRowBytes,
                    kRowBytes);
      });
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
        [=](int64_t position, int64_t i) { spare[position] = entries[i]; });
    std::swap(entries, spare);
  }
}

}  // namespace

void require_in_range(KernelContext& context, const char* role, IndexArray values, int64_t lowest, int64_t limit) {
  context.parallel_for(values.size, kCyclesPerKey, [&](int64_t first, int64_t last) {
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

Groups group_by_key(KernelContext& context, IndexArray keys, int64_t key_count) {
  auto* rows = context.scratch<int64_t>(keys.size);
  const int64_t* offsets = counting_sort(
      context, keys.size, key_count, [keys](int64_t i) { return keys[i]; },
      [rows](int64_t position, int64_t i) { rows[position] = i; });
  return {key_count, offsets, rows};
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
