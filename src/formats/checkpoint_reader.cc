#include "formats/checkpoint_reader.h"

#include "base/error.h"
#include "formats/checkpoint_index.h"
#include "formats/crc32c.h"
#include "formats/files.h"

namespace runnel {
namespace {

// A smaller tensor is copied: it would pin a whole page, and the file with it.
constexpr size_t kMinMappedBytes = 4096;

class MappedBuffer final : public Buffer {
 public:
  MappedBuffer(std::shared_ptr<const MappedFile> file, std::string_view part)
      : Buffer(const_cast<char*>(part.data()), part.size(), Origin::kMapped), file_(std::move(file)) {}

  void release_pages() override { MappedFile::release_pages({static_cast<const char*>(data()), size()}); }

 private:
  std::shared_ptr<const MappedFile> file_;
};

void verify(uint32_t checksum, const CheckpointEntry& entry) {
  if (checksum != entry.checksum) fail(Code::kDataLoss, "its checksum does not match, so the file is damaged");
}

// Checkpoints hold much that a run never reads (optimiser slots, most rows of an embedding), so checking them must not
// keep them in memory.
uint32_t checksum_and_release(std::string_view bytes) {
  constexpr size_t kChunkBytes = 6 << 20;
  uint32_t crc = 0;
  for (size_t start = 0; start < bytes.size(); start += kChunkBytes) {
    const std::string_view chunk = bytes.substr(start, kChunkBytes);
    crc = crc32c(chunk, crc);
    MappedFile::release_pages(chunk);
  }
  return masked_crc(crc);
}

Tensor read_stored(const std::shared_ptr<const MappedFile>& file, const CheckpointEntry& entry) {
  const auto file_size = static_cast<int64_t>(file->bytes().size());
  if (entry.offset < 0 || entry.size < 0 || entry.size > file_size - entry.offset) {
    fail(Code::kDataLoss, "it has ", entry.size, " bytes from offset ", entry.offset, ", but the file is cut short at ",
         file_size);
  }
  const std::string_view bytes = file->bytes().substr(entry.offset, entry.size);
  if (holds_objects(entry.dtype)) fail(Code::kUnimplemented, entry.dtype, " tensors cannot be restored");
  if (entry.dtype == DType::kString) {
    uint32_t checksum = 0;
    Tensor tensor = decode_strings(bytes, entry.shape, checksum);
    verify(checksum, entry);
    return tensor;
  }
  const auto width = static_cast<int64_t>(element_size(entry.dtype));
  if (entry.size != checked_multiply(element_count(entry.shape), width)) {
    fail(Code::kDataLoss, "it has ", entry.size, " bytes, which is wrong for ", entry.dtype, entry.shape);
  }
  const bool is_mapped = bytes.size() >= kMinMappedBytes && entry.offset % width == 0;
  Tensor tensor = is_mapped ? Tensor(entry.dtype, entry.shape, BufferRef(new MappedBuffer(file, bytes)))
                            : Tensor::from_bytes(entry.dtype, entry.shape, bytes.data());
  verify(checksum_and_release(bytes), entry);
  return tensor;
}

}  // namespace

class CheckpointReader::State {
 public:
  State(std::string prefix, FileAccess access) : prefix_(std::move(prefix)), access_(std::move(access)) {
    access_.check_read(index_path(prefix_));
    index_ = read_checkpoint_index(prefix_);
  }

  const CheckpointIndex& index() const { return index_; }

  const CheckpointEntry& entry(std::string_view name) const {
    const auto found = index_.entries.find(name);
    if (found == index_.entries.end()) fail(Code::kNotFound, "'", index_path(prefix_), "' has no tensor '", name, "'");
    return found->second;
  }

  Tensor read(std::string_view name, const TensorSlice& slice) {
    const CheckpointEntry& whole = entry(name);
    const TensorSlice wanted = slice.within(whole.shape);
    std::vector<Part> parts;
    int64_t covered = 0;
    for (Part& part : parts_of(name, whole)) {
      if (part.box == wanted) return read_part(name, *part.entry);
      const int64_t shared = element_count(overlap(part.box, wanted).lengths);
      covered = checked_add(covered, shared);
      if (shared > 0) parts.push_back(std::move(part));
    }
    if (covered != element_count(wanted.lengths)) fail_on_slices(name);
    Tensor result = Tensor::zeros(whole.dtype, wanted.lengths);
    for (const Part& part : parts) copy_overlap(read_part(name, *part.entry), part.box, result, wanted);
    return result;
  }

 private:
  struct Part {
    TensorSlice box;
    const CheckpointEntry* entry;
  };

  [[noreturn]] void fail_on_slices(std::string_view name) const {
    fail(Code::kDataLoss, "the slices in '", index_path(prefix_), "' do not make up the tensor '", name, "'");
  }

  std::vector<Part> parts_of(std::string_view name, const CheckpointEntry& whole) const {
    if (whole.slices.empty()) return {{TensorSlice::whole(whole.shape), &whole}};
    std::vector<Part> parts;
    for (const TensorSlice& slice : whole.slices) {
      TensorSlice box = slice.within(whole.shape);
      const auto found = index_.entries.find(slice_key(name, slice));
      if (found == index_.entries.end() || found->second.dtype != whole.dtype || found->second.shape != box.lengths) {
        fail_on_slices(name);
      }
      parts.push_back({std::move(box), &found->second});
    }
    return parts;
  }

  Tensor read_part(std::string_view name, const CheckpointEntry& entry) {
    const std::string path = shard_path(prefix_, entry.shard, index_.shard_count);
    std::shared_ptr<const MappedFile>& file = shards_[entry.shard];
    if (!file) {
      access_.check_read(path);
      file = std::make_shared<MappedFile>(path);
    }
    try {
      return read_stored(file, entry);
    } catch (const Error&) {
      rethrow_with_context(cat("cannot read the tensor '", name, "' from '", path, "'"));
    }
  }

  std::string prefix_;
  FileAccess access_;
  CheckpointIndex index_;
  std::map<int, std::shared_ptr<const MappedFile>> shards_;  // opened on first use
};

CheckpointReader::CheckpointReader(std::string prefix, const FileAccess& access)
    : state_(std::make_unique<State>(std::move(prefix), access)) {}

CheckpointReader::~CheckpointReader() = default;

std::vector<CheckpointItem> CheckpointReader::items() const {
  std::vector<CheckpointItem> items;
  for (const auto& [key, entry] : state_->index().entries) {
    const bool is_slice = key.starts_with('\0');
    if (!is_slice) items.push_back({key, entry.dtype, entry.shape});
  }
  return items;
}

bool CheckpointReader::contains(std::string_view name) const { return state_->index().entries.contains(name); }

CheckpointItem CheckpointReader::item(std::string_view name) const {
  const CheckpointEntry& entry = state_->entry(name);
  return {std::string(name), entry.dtype, entry.shape};
}

Tensor CheckpointReader::read(std::string_view name) {
  return read(name, TensorSlice::whole(state_->entry(name).shape));
}

Tensor CheckpointReader::read(std::string_view name, const TensorSlice& slice) { return state_->read(name, slice); }

}  // namespace runnel
