#include "geometry/segments.h"

#include "base/error.h"

namespace runnel {
namespace {

int64_t checked_count(std::optional<int64_t> count, const char* role) {
  if (!count) return kUnknownDim;
  require(*count >= 0, role, " must not be negative, but is ", *count);
  return *count;
}

// `count` rows, each shaped like `data` without its first `axes` axes.
PartialShape rows_of(const PartialShape& data, int axes, std::optional<int64_t> count) {
  const int64_t rows = checked_count(count, "the number of segments");
  if (!data.has_rank() || axes < 0) return {};
  return Dims{rows}.append(data.dims().slice(axes));
}

void require_vector(const PartialShape& shape, const char* role) {
  require(!shape.has_rank() || shape.rank() == 1, role, " must be a vector, but has shape ", shape);
}

void require_rows(const PartialShape& shape, const char* role) {
  require(shape.rank() != 0, role, " must have rank 1 or more, but is a scalar");
}

void require_updates(const PartialShape& updates, const Dims& expected, const PartialShape& target,
                     const PartialShape& indices) {
  require(updates.is_compatible_with(expected), "updates must have shape ", PartialShape(expected),
          " for a target of shape ", target, " and indices of shape ", indices, ", but has shape ", updates);
}

ScatterLayout layout_of(const Dims& target, int depth, int64_t update_count, bool is_broadcast) {
  const Dims bounds = target.slice(0, depth);
  return {bounds, element_count(bounds), element_count(target.slice(depth)), update_count, is_broadcast};
}

}  // namespace

PartialShape unsorted_segment_shape(const PartialShape& data, const PartialShape& ids, std::optional<int64_t> count) {
  if (data.has_rank() && ids.has_rank()) {
    require(ids.rank() <= data.rank() && ids.is_compatible_with(data.dims().slice(0, ids.rank())),
            "the shape of data, ", data, ", must start with the shape of segment_ids, ", ids);
  }
  return rows_of(data, ids.rank(), count);
}

PartialShape sorted_segment_shape(const PartialShape& data, const PartialShape& ids, std::optional<int64_t> count) {
  require_rows(data, "data");
  require_vector(ids, "segment_ids");
  return unsorted_segment_shape(data, ids.with_rank(1), count);
}

PartialShape sparse_segment_shape(const PartialShape& data, const PartialShape& indices, const PartialShape& ids,
                                  std::optional<int64_t> count) {
  require_rows(data, "data");
  require_vector(indices, "indices");
  require_vector(ids, "segment_ids");
  require(indices.is_compatible_with(ids), "indices and segment_ids must have one shape, but have ", indices, " and ",
          ids);
  return rows_of(data, 1, count);
}

int64_t segment_count_ending_at(int64_t last_id) {
  require(last_id >= 0, "segment_ids must not be negative, but the last is ", last_id);
  return checked_add(last_id, 1);
}

PartialShape bincount_shape(const PartialShape& values, const PartialShape& weights, std::optional<int64_t> size,
                            bool by_row) {
  const int64_t bins = checked_count(size, "size");
  require(weights.known_element_count() <= 0 || weights.is_compatible_with(values),
          "weights must be empty or have the values' shape, ", values, ", but has shape ", weights);
  if (!by_row) return Dims{bins};
  if (!values.has_rank()) return {};
  require(values.rank() <= 2, "the values must have rank 2 or less, but have shape ", values);
  return values.rank() == 2 ? Dims{values.dim(0), bins} : Dims{bins};
}

void check_scatter_shapes(const PartialShape& target, const PartialShape& indices, const PartialShape& updates) {
  require_rows(target, "the target");
  if (!target.has_rank() || !indices.has_rank() || updates.rank() == 0) return;
  require_updates(updates, Dims(indices.dims()).append(target.dims().slice(1)), target, indices);
}

ScatterLayout scatter_layout(const Dims& target, const Dims& indices, const Dims& updates) {
  check_scatter_shapes(target, indices, updates);
  return layout_of(target, 1, element_count(indices), updates.empty());
}

void check_scatter_nd_shapes(const PartialShape& target, const PartialShape& indices, const PartialShape& updates) {
  require_rows(indices, "indices");
  const int64_t depth = indices.dim(-1);
  if (!target.has_rank() || depth == kUnknownDim) return;
  // As in TensorFlow, nothing to scatter is never a mistake.
  if (indices.known_element_count() == 0 && updates.known_element_count() <= 0) return;
  require(depth <= target.rank(), "indices of shape ", indices, " have more coordinates than a target of shape ",
          target);
  Dims expected = indices.dims().slice(0, indices.rank() - 1);
  require_updates(updates, expected.append(target.dims().slice(static_cast<int>(depth))), target, indices);
}

ScatterLayout scatter_nd_layout(const Dims& target, const Dims& indices, const Dims& updates) {
  check_scatter_nd_shapes(target, indices, updates);
  if (element_count(indices) == 0 && element_count(updates) == 0) return layout_of(target, 0, 0, false);
  const int64_t update_count = element_count(indices.slice(0, indices.size() - 1));
  return layout_of(target, static_cast<int>(indices.back()), update_count, false);
}

void require_update_dtype(DType variable, DType updates) {
  require(variable == updates, "cannot scatter updates of dtype ", updates, " into a variable of dtype ", variable);
}

bool ignores_bad_indices(const Attrs& attrs) {
  const std::string_view policy = attrs.get_string_or("bad_indices_policy", "");
  require(policy.empty() || policy == "DEFAULT" || policy == "ERROR" || policy == "IGNORE",
          "bad_indices_policy must be DEFAULT, ERROR or IGNORE, but is '", policy, "'");
  return policy == "IGNORE";
}

std::string describe_bad_index(const char* role, int64_t position, int64_t value, int64_t limit) {
  return cat(role, "[", position, "] = ", value, " is not in [0, ", limit, ")");
}

std::string describe_bad_sorted_id(int64_t position, int64_t value, int64_t segment_count) {
  return cat("segment_ids must be sorted and in [0, ", segment_count, "), but segment_ids[", position, "] = ", value);
}

std::string describe_bad_coordinate(int64_t position, int64_t value, const Dims& bounds) {
  const int64_t axis = position % bounds.size();
  if (bounds.size() == 1) return describe_bad_index("indices", position, value, bounds[0]);
  return cat("indices[", position / bounds.size(), ", ", axis, "] = ", value, " is not in [0, ", bounds[axis], ")");
}

std::string describe_negative_value(int64_t position, int64_t value) {
  return cat("the values to count must not be negative, but element ", position, " is ", value);
}

std::string describe_zero_divisor(int64_t position) {
  return cat("integer division by zero: updates[", position, "] is 0");
}

}  // namespace runnel
