#include "formats/constant_expansion.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/error.h"

namespace runnel {
namespace {

constexpr int64_t kMaxBytesNow = int64_t{256} << 20;
constexpr int64_t kMaxBytesLater = INT_MAX;  // as much as a file could have spelled out

thread_local ConstantExpansion* outermost = nullptr;

void spend(int64_t& spent, int64_t bytes, int64_t limit) {
  require(bytes <= limit - spent, "the constants that repeat a value would take more than the limit of ",
          ceil_div(limit, 1 << 20), " MiB; make such tensors with Fill");
  spent += bytes;
}

}  // namespace

ConstantExpansion::ConstantExpansion() {
  if (!outermost) outermost = this;
}

ConstantExpansion::~ConstantExpansion() {
  if (outermost == this) outermost = nullptr;
}

void ConstantExpansion::spend_now(int64_t bytes) { spend(outermost->bytes_now_, bytes, kMaxBytesNow); }

void ConstantExpansion::fill_later(const Tensor& tensor, std::string listed) {
  spend(outermost->bytes_later_, static_cast<int64_t>(tensor.byte_size() - listed.size()), kMaxBytesLater);
  outermost->fills_.push_back({tensor, std::move(listed)});
}

void ConstantExpansion::finish() const {
  for (const auto& [tensor, listed] : fills_) {
    char* data = tensor.data<char>();
    const size_t size = tensor.byte_size();
    size_t filled = listed.copy(data, size);
    for (const size_t last = filled - element_size(tensor.dtype()); filled < size;) {
      const size_t more = std::min(filled - last, size - filled);
      std::memcpy(data + filled, data + last, more);
      filled += more;
    }
  }
}

}  // namespace runnel
