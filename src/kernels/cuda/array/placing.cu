// Partitioning, stitching and SparseToDense. Where several rows have one place, an integer atomic finds the last.
#include "kernels/common/placing.h"

#include <vector>

#include "kernels/cuda/array/find_rows.h"
#include "kernels/cuda/array/move.cuh"
#include "kernels/cuda/segment/sort.h"

namespace runnel::device {

using namespace cuda;

namespace {

// Counts the rows that compete for places, from 1.
using Ticket = unsigned long long;

__global__ void number_rows(const int32_t* partitions, int64_t count, int limit, uint32_t* keys, uint32_t* rows,
                            ErrorSite site) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    const bool is_valid = partitions[i] >= 0 && partitions[i] < limit;
    if (!is_valid) site.report(i, partitions[i]);
    keys[i] = is_valid ? partitions[i] : 0;
    rows[i] = static_cast<uint32_t>(i);
  }
}

// The ends start as zeros, which those of empty partitions remain.
__global__ void find_ends(const uint32_t* sorted_keys, int64_t count, int64_t* ends) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    if (i + 1 == count || sorted_keys[i] != sorted_keys[i + 1]) ends[sorted_keys[i]] = i + 1;
  }
}

struct PickRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto row = static_cast<uint64_t>(i);
    const uint64_t offset = row_words.split(row);
    return {source + (rows[row] * row_words.value() + offset) * word, target + i * word};
  }

  const uint32_t* rows;
  Divisor<uint64_t> row_words;
  const char* source;
  char* target;
};

__global__ void count_stitched_rows(const int32_t* indices, int64_t count, unsigned* rows, ErrorSite site) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    if (indices[i] < 0) {
      site.report(i, indices[i]);
    } else {
      atomicMax(rows, static_cast<unsigned>(indices[i]) + 1);
    }
  }
}

// Rows with a negative place are dropped.
template <class Index>
struct Claims {
  const Index* places;
  int64_t count;
  Ticket first_ticket;
  Ticket* winners;  // for each place; null if no place is claimed twice
};

template <class Index>
__global__ void claim_places(Claims<Index> claims) {
  for (int64_t i = first_item(); i < claims.count; i += item_step()) {
    if (claims.places[i] >= 0) atomicMax(&claims.winners[claims.places[i]], claims.first_ticket + i);
  }
}

template <class Index>
struct PlaceRoute {
  __device__ __forceinline__ Move operator()(int64_t i, int word) const {
    auto row = static_cast<uint64_t>(i);
    const uint64_t offset = row_words.split(row);
    const int64_t place = claims.places[row];
    if (place < 0 || (claims.winners && claims.winners[place] != claims.first_ticket + row)) return {};
    return {is_one_value ? source : source + i * word, target + (place * row_words.value() + offset) * word};
  }

  Claims<Index> claims;
  Divisor<uint64_t> row_words;
  const char* source;
  bool is_one_value;
  char* target;
};

// Each row is written if no later one has claimed its place yet, so the last overwrites those of earlier calls.
template <class Index>
void place_rows(const KernelContext& context, const Claims<Index>& claims, const TensorView& source, int64_t row_length,
                const MutableTensorView& target) {
  if (claims.winners) launch(context, claim_places<Index>, grid_for(claims.count), claims);
  const int64_t row_bytes = row_length * width_of(source);
  const int word = widest_word({row_bytes, address_of(source.raw()), address_of(target.raw())});
  const PlaceRoute<Index> route{claims, Divisor<uint64_t>(row_bytes / word), source.data<char>(), source.rank() == 0,
                                target.data<char>()};
  move_words(context, route, word, claims.count * (row_bytes / word));
}

// Reports twice the position, plus 1 for a repeat.
__global__ void check_order(const int64_t* positions, int64_t count, ErrorSite site) {
  for (int64_t i = first_item() + 1; i < count; i += item_step()) {
    if (positions[i] == kNoRow || positions[i] > positions[i - 1]) continue;
    site.report(i, 2 * positions[i] + (positions[i] == positions[i - 1]));
  }
}

template <class T>
T* zeroed_scratch(KernelContext& context, int64_t count) {
  T* memory = context.scratch<T>(count);
  card_of(context).fill_bytes(memory, 0, count * sizeof(T));
  return memory;
}

}  // namespace

void partition_rows(KernelContext& context, const Dims& row_shape) {
  const TensorView data = context.input(0);
  const int64_t count = context.input(1).size();
  const int partitions = context.output_count();
  if (count > INT32_MAX) fail(Code::kUnimplemented, "the GPU partitions at most ", INT32_MAX, " rows");
  auto* keys = context.scratch<uint32_t>(count);
  auto* rows = context.scratch<uint32_t>(count);
  const ErrorSite site = error_site(
      context, [partitions](int64_t, int64_t id) { return cat("partition ", id, " is not in [0, ", partitions, ")"); });
  launch(context, number_rows, grid_for(count), context.input(1).data<int32_t>(), count, partitions, keys, rows, site);
  const Pairs sorted = sort_pairs(context, {keys, rows}, count, partitions - 1);
  auto* ends_on_card = zeroed_scratch<int64_t>(context, partitions);
  launch(context, find_ends, grid_for(count), sorted.keys, count, ends_on_card);
  std::vector<int64_t> ends(partitions);
  card_of(context).copy(ends.data(), ends_on_card, ends.size() * sizeof(int64_t), RN_COPY_TO_HOST);

  const int64_t row_bytes = element_count(row_shape) * width_of(data);
  int64_t begin = 0;
  for (int i = 0; i < partitions; ++i) {
    const int64_t size = ends[i] == 0 ? 0 : ends[i] - begin;
    char* target = context.allocate_output(i, Dims{size}.append(row_shape)).data<char>();
    const int word = widest_word({row_bytes, address_of(data.raw()), address_of(target)});
    const PickRoute route{sorted.values + begin, Divisor<uint64_t>(row_bytes / word), data.data<char>(), target};
    move_words(context, route, word, size * (row_bytes / word));
    begin += size;
  }
}

void stitch_rows(KernelContext& context, const Dims& row_shape) {
  const int count = context.input_count() / 2;
  auto* rows_on_card = zeroed_scratch<unsigned>(context, 1);
  for (int i = 0; i < count; ++i) {
    const TensorView indices = context.input(i);
    const ErrorSite site = error_site(context, [i](int64_t, int64_t index) { return negative_stitch_index(i, index); });
    launch(context, count_stitched_rows, grid_for(indices.size()), indices.data<int32_t>(), indices.size(),
           rows_on_card, site);
  }
  unsigned rows = 0;
  card_of(context).copy(&rows, rows_on_card, sizeof rows, RN_COPY_TO_HOST);
  const MutableTensorView merged = allocate_filled(context, 0, Dims{rows}.append(row_shape), kZeros);
  if (merged.size() == 0) return;

  auto* winners = zeroed_scratch<Ticket>(context, rows);
  Ticket ticket = 1;
  for (int i = 0; i < count; ++i) {
    const TensorView indices = context.input(i);
    place_rows<int32_t>(context, {indices.data<int32_t>(), indices.size(), ticket, winners}, context.input(count + i),
                        element_count(row_shape), merged);
    ticket += indices.size();
  }
}

void place_values(KernelContext& context, int64_t count, bool checks_order, const MutableTensorView& dense) {
  if (count == 0) return;
  const Dims shape = dense.shape();
  const ErrorSite outside = error_site(context, [shape](int64_t position, int64_t coordinate) {
    return cat("indices[", position / shape.size(), ",", position % shape.size(), "] = ", coordinate,
               " is out of bounds for shape ", shape);
  });
  const int64_t* positions = find_rows(context, context.input(0), shape, count, outside);
  if (checks_order) {
    const ErrorSite misplaced = error_site(context, [shape](int64_t entry, int64_t report) {
      return misplaced_entry(entry, shape, report / 2, report % 2 != 0);
    });
    launch(context, check_order, grid_for(count), positions, count, misplaced);
  }
  const TensorView values = context.input(2);
  Ticket* winners = checks_order || values.rank() == 0 ? nullptr : zeroed_scratch<Ticket>(context, dense.size());
  place_rows<int64_t>(context, {positions, count, 1, winners}, values, 1, dense);
}

}  // namespace runnel::device
