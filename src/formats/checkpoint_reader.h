// Reads a checkpoint: PREFIX.index, and the PREFIX.data-?????-of-????? shards that it points into.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "formats/file_access.h"
#include "formats/tensor_slice.h"

namespace runnel {

struct CheckpointItem {
  std::string name;
  DType dtype = DType::kInvalid;
  Dims shape;
};

// Errors name the file: NOT_FOUND for a missing file or tensor, DATA_LOSS for damage. Not thread-safe.
class CheckpointReader {
 public:
  explicit CheckpointReader(std::string prefix, const FileAccess& access = {});
  ~CheckpointReader();

  // By name. A partitioned variable is one item.
  std::vector<CheckpointItem> items() const;
  bool contains(std::string_view name) const;
  CheckpointItem item(std::string_view name) const;

  // Finds the damage that restoring the variables would not: it checks that every tensor lies within its shard, and
  // verifies those that are single strings, such as the object graph.
  void check_shards();

  // Verifies the checksum. The result may be a read-only view of a large file, and may outlive the reader.
  Tensor read(std::string_view name);
  Tensor read(std::string_view name, const TensorSlice& slice);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace runnel
