#include "geometry/ragged.h"

#include "base/error.h"

namespace runnel {

void check_row_splits(std::span<const int64_t> splits, int64_t items) {
  require(!splits.empty() && splits[0] == 0, "row splits must start with 0");
  for (size_t i = 1; i < splits.size(); ++i) {
    require(splits[i - 1] <= splits[i], "row splits must be sorted, but ", splits[i], " follows ", splits[i - 1]);
  }
  require(splits.back() <= items, "row splits end at ", splits.back(), ", but there are only ", items, " items");
}

RowPartitions::RowPartitions(const Attrs& attrs) {
  const std::vector<std::string>& types = attrs.get_strings("row_partition_types");
  require(std::ssize(types) == attrs.get_int("num_row_partition_tensors"),
          "row_partition_types must have an entry for each row partition tensor");
  starts_with_row_count = types[0] == "FIRST_DIM_SIZE";
  for (size_t i = starts_with_row_count ? 1 : 0; i < types.size(); ++i) {
    require(types[i] == "ROW_SPLITS" || types[i] == "VALUE_ROWIDS", "row partition ", i,
            " must be ROW_SPLITS or VALUE_ROWIDS, but is ", types[i]);
    is_row_ids.push_back(types[i] == "VALUE_ROWIDS");
  }
  require(depth() > 0, "FIRST_DIM_SIZE must be followed by a row partition");
  require(starts_with_row_count || !is_row_ids[0], "an outermost VALUE_ROWIDS must follow a FIRST_DIM_SIZE");
}

PartialShape RowPartitions::dense_shape(const PartialShape& wanted, const PartialShape& values) const {
  if (!values.has_rank()) return wanted;
  require(values.rank() > 0, "values must have rank 1 or more");
  return PartialShape::of_rank(depth() + 1).followed_by(values.dims().slice(1)).merged_with(wanted);
}

}  // namespace runnel
