#include "api/buffer.h"

#include <cstdlib>

namespace runnel::api {

std::string_view bytes_of(const TF_Buffer* buffer, const char* what) {
  if (!buffer) fail_null(what);
  return bytes_of(buffer->data, buffer->length, what);
}

OwnedBuffer new_buffer(std::string_view bytes) {
  OwnedBuffer buffer(new TF_Buffer{});
  fill_buffer(buffer.get(), bytes);
  return buffer;
}

void require_empty(const TF_Buffer* buffer) {
  require(!deref(buffer, "the buffer for the result").data, "the buffer for the result is not empty");
}

void fill_buffer(TF_Buffer* buffer, std::string_view bytes) {
  require_empty(buffer);
  auto* copy = static_cast<char*>(std::malloc(bytes.empty() ? 1 : bytes.size()));
  if (!copy) throw std::bad_alloc();
  bytes.copy(copy, bytes.size());
  *buffer = {copy, bytes.size(), [](void* data, size_t /*length*/) { std::free(data); }};
}

}  // namespace runnel::api

using namespace runnel::api;

TF_Buffer* TF_NewBuffer() { return new (std::nothrow) TF_Buffer{}; }

TF_Buffer* TF_NewBufferFromString(const void* proto, size_t proto_len) {
  return guarded(nullptr, [&] { return new_buffer(bytes_of(proto, proto_len, "the string")).release(); });
}

void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer && buffer->data_deallocator) buffer->data_deallocator(const_cast<void*>(buffer->data), buffer->length);
  delete buffer;
}

TF_Buffer TF_GetBuffer(TF_Buffer* buffer) { return buffer ? *buffer : TF_Buffer{}; }
