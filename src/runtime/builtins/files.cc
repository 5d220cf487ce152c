// Checkpoints and whole files.
#include "formats/files.h"

#include "formats/checkpoint_index.h"
#include "formats/checkpoint_reader.h"
#include "formats/checkpoint_writer.h"
#include "formats/durable_files.h"
#include "formats/file_access.h"
#include "runtime/builtin_table.h"

namespace runnel {
namespace {

std::string path_from(const Tensor& tensor) {
  std::string path(tensor.to_string());
  require(!path.empty() && path.find('\0') == std::string::npos, "a path must not be empty or hold a null character");
  return path;
}

// The `tensor_names` and `shape_and_slices` inputs of SaveV2 and RestoreV2, with the values still to be filled in.
std::vector<SavedTensor> listed_tensors(const OpCall& call, size_t count) {
  const auto names = call.inputs[1].values<TString>();
  const auto slices = call.inputs[2].values<TString>();
  require(names.size() == count && slices.size() == count, "there are ", count, " tensors, but ", names.size(),
          " tensor_names and ", slices.size(), " shape_and_slices");
  std::vector<SavedTensor> tensors;
  for (size_t i = 0; i < count; ++i) {
    tensors.push_back({std::string(names[i].view()), {}, parse_slice_of_shape(slices[i].view())});
  }
  return tensors;
}

class FileOperation : public Operation {
 public:
  explicit FileOperation(const OpSetup& setup) : files_(setup.files) {}

 protected:
  const FileAccess& files() const { return files_; }

  std::string writable_path(const Tensor& tensor) const {
    std::string path = path_from(tensor);
    files_.check_write(path);
    return path;
  }

 private:
  const FileAccess& files_;
};

class Restore final : public FileOperation {
 public:
  explicit Restore(const OpSetup& setup) : FileOperation(setup), dtypes_(setup.attrs.get_types("dtypes")) {}

  void run(OpCall& call) const override {
    const std::string prefix = path_from(call.inputs[0]);
    const std::vector<SavedTensor> wanted = listed_tensors(call, dtypes_.size());
    CheckpointReader reader(prefix, files());
    for (size_t i = 0; i < wanted.size(); ++i) {
      const auto& [name, value, part] = wanted[i];
      const CheckpointItem stored = reader.item(name);
      require(stored.dtype == dtypes_[i], "'", name, "' in the checkpoint '", prefix, "' is ", stored.dtype, ", but ",
              dtypes_[i], " is expected");
      if (part) {
        require(stored.shape == part->shape, "'", name, "' in the checkpoint '", prefix, "' has the shape ",
                stored.shape, ", but ", part->shape, " is expected");
      }
      call.outputs[i] = part ? reader.read(name, part->slice) : reader.read(name);
    }
  }

 private:
  std::vector<DType> dtypes_;
};

class Save final : public FileOperation {
 public:
  using FileOperation::FileOperation;

  void run(OpCall& call) const override {
    const std::span<const Tensor> values = call.inputs.subspan(3);
    std::vector<SavedTensor> tensors = listed_tensors(call, values.size());
    for (size_t i = 0; i < values.size(); ++i) tensors[i].value = values[i];
    write_checkpoint(writable_path(call.inputs[0]), std::move(tensors));
  }
};

class MergeCheckpoints final : public FileOperation {
 public:
  explicit MergeCheckpoints(const OpSetup& setup)
      : FileOperation(setup),
        delete_old_dirs_(setup.attrs.get_bool("delete_old_dirs")),
        allow_missing_files_(setup.attrs.get_bool("allow_missing_files")) {}

  void run(OpCall& call) const override {
    const std::string destination = writable_path(call.inputs[1]);
    std::vector<std::string> sources;
    for (int64_t i = 0; i < call.inputs[0].size(); ++i) {
      std::string source = path_from(call.inputs[0].part(i, {}));
      if (!allow_missing_files_ || path_exists(index_path(source))) sources.push_back(std::move(source));
    }
    merge_checkpoints(sources, destination);
    if (!delete_old_dirs_) return;
    for (const std::string& source : sources) discard(resolved_path(parent_directory(source)));
  }

 private:
  bool delete_old_dirs_;
  bool allow_missing_files_;
};

void sharded_filename(OpCall& call) {
  call.outputs[0] =
      Tensor::from_string(sharded_name(call.inputs[0].to_string(), static_cast<int>(call.inputs[1].to_int()),
                                       static_cast<int>(call.inputs[2].to_int())));
}

class ReadWholeFile final : public FileOperation {
 public:
  using FileOperation::FileOperation;

  void run(OpCall& call) const override {
    const std::string path = path_from(call.inputs[0]);
    files().check_read(path);
    call.outputs[0] = Tensor::from_string(read_file(path));
  }
};

class WriteWholeFile final : public FileOperation {
 public:
  using FileOperation::FileOperation;

  void run(OpCall& call) const override { write_file(writable_path(call.inputs[0]), call.inputs[1].to_string()); }
};

}  // namespace

void register_file_builtins(BuiltinTable& table) {
  table.add<Restore>("RestoreV2");
  table.add<Save>("SaveV2");
  table.add<MergeCheckpoints>("MergeV2Checkpoints");
  table.add("ShardedFilename", sharded_filename);
  table.add<ReadWholeFile>("ReadFile");
  table.add<WriteWholeFile>("WriteFile");
}

}  // namespace runnel
