#include "api/guard.h"

namespace runnel::api {

void fail_null(const char* what) { fail(Code::kInvalidArgument, what, " is null"); }

void check_array(const void* items, int64_t count, const char* what) {
  require(count >= 0, "the length of ", what, " is ", count);
  if (count > 0 && !items) fail_null(what);
}

std::string_view text_of(const char* text, const char* what) { return &deref(text, what); }

std::string_view bytes_of(const void* data, size_t size, const char* what) {
  check_array(data, static_cast<int64_t>(size), what);
  return size == 0 ? std::string_view("") : std::string_view(static_cast<const char*>(data), size);
}

std::vector<std::string> texts_of(const char* const* texts, int count, const char* what) {
  std::vector<std::string> result;
  for (const char* text : array_of(texts, count, what)) {
    require(text != nullptr, "one of ", what, " is null");
    result.emplace_back(text);
  }
  return result;
}

Dims dims_of(const int64_t* dims, int rank) {
  require(rank <= kMaxRank, "rank ", rank, " is above the limit of ", kMaxRank);
  return array_of(dims, rank, "the shape");
}

PartialShape shape_of(const int64_t* dims, int rank) {
  if (rank < 0) return {};
  Dims sizes = dims_of(dims, rank);
  for (const int64_t size : sizes) require(size >= kUnknownDim, "a shape cannot have the size ", size);
  return sizes;
}

}  // namespace runnel::api
