#include "kernels/cpu/codecs/codecs.h"

#include <cstring>
#include <exception>

namespace runnel::cpu {

DecodedImage::DecodedImage(KernelContext& context, const Dims& image_shape, int bytes_per_sample)
    : shape(image_shape), sample_bytes(bytes_per_sample) {
  check_shape(shape);
  samples = context.scratch<uint8_t>(element_count(shape) * sample_bytes);
}

void DecodedImage::check_shape(const Dims& shape) {
  constexpr int64_t kMaxSamples = int64_t{1} << 29;
  const int64_t count = element_count(shape);
  require(count > 0 && count <= kMaxSamples, "the image declares the shape ", shape, ", which is empty or above ",
          kMaxSamples, " samples");
}

bool LibraryGuard::run(Callback<> calls) {
  if (setjmp(target_) != 0) return false;
  calls();
  return true;
}

void LibraryGuard::require_run(const char* what, Callback<> calls) {
  if (!run(calls)) fail(Code::kInvalidArgument, what, ": ", message());
}

void LibraryGuard::escape(const char* message) {
  std::strncpy(message_, message, sizeof message_ - 1);
  std::longjmp(target_, 1);
}

void LibraryGuard::append(std::string& file, const void* bytes, size_t count) {
  bool succeeded = true;
  try {
    file.append(static_cast<const char*>(bytes), count);
  } catch (const std::exception&) {
    succeeded = false;  // a jump out of the handler would leak the exception
  }
  if (!succeeded) escape("out of memory");
}

}  // namespace runnel::cpu
