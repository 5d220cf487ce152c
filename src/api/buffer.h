// TF_Buffer as an argument and as a result.
#pragma once

#include <memory>
#include <string_view>

#include "api/guard.h"

namespace runnel::api {

struct BufferDeleter {
  void operator()(TF_Buffer* buffer) const { TF_DeleteBuffer(buffer); }
};
using OwnedBuffer = std::unique_ptr<TF_Buffer, BufferDeleter>;

std::string_view bytes_of(const TF_Buffer* buffer, const char* what);

OwnedBuffer new_buffer(std::string_view bytes);

// Fails unless the caller's buffer can take a result.
void require_empty(const TF_Buffer* buffer);
void fill_buffer(TF_Buffer* buffer, std::string_view bytes);

}  // namespace runnel::api
