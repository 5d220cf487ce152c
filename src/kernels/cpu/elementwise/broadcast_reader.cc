#include "kernels/cpu/elementwise/broadcast_reader.h"

#include <cstring>

#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

// From this length on, a call of the loop for each row costs less than copying the rows together.
constexpr int64_t kLongRow = 64;

template <int kWidth>
void repeat_element(const void* element, char* target, int64_t count) {
  char value[kWidth];
  std::memcpy(value, element, kWidth);
  for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * kWidth, value, kWidth);
}

void repeat_element(const void* element, int64_t width, char* target, int64_t count) {
  switch (width) {
    case 1:
      return repeat_element<1>(element, target, count);
    case 2:
      return repeat_element<2>(element, target, count);
    case 4:
      return repeat_element<4>(element, target, count);
    case 8:
      return repeat_element<8>(element, target, count);
    default:
      return repeat_element<16>(element, target, count);
  }
}

}  // namespace

BroadcastLayout::BroadcastLayout(const void* data, DType dtype, const Dims& shape, const Dims& target)
    : data(data), dtype(dtype) {
  int64_t stride = 1;
  for (int from_end = 1; from_end <= target.size(); ++from_end) {
    const int64_t size = target[target.size() - from_end];
    if (size == 1) continue;
    const bool stretched = from_end > shape.size() || shape[shape.size() - from_end] == 1;
    if (!sizes.empty() && stretched == (strides.back() == 0)) {
      sizes.back() *= size;
    } else {
      sizes.push_back(size);
      strides.push_back(stretched ? 0 : stride);
    }
    if (!stretched) stride *= size;
  }
  if (sizes.empty()) {
    sizes.push_back(1);
    strides.push_back(0);
  }
}

void BroadcastReader::start(const BroadcastLayout& layout, int64_t first, int64_t last) {
  layout_ = &layout;
  width_ = static_cast<int64_t>(element_size(layout.dtype));
  tile_elements_ = kTileBytes / width_;
  index_ = layout.sizes;
  offset_ = 0;
  int64_t outer = first;
  for (int axis = 0; axis < index_.size(); ++axis) {
    index_[axis] = outer % layout.sizes[axis];
    outer /= layout.sizes[axis];
    offset_ += index_[axis] * layout.strides[axis];
  }

  const int64_t row = layout.sizes[0];
  const bool is_periodic = index_.size() == 2 && layout.strides[0] == 1 && row <= tile_elements_ / 2;
  if (row_remainder() >= last - first || layout.dtype == DType::kString || (row >= kLongRow && !is_periodic)) {
    mode_ = Mode::kInPlace;
  } else if (is_periodic) {
    mode_ = Mode::kPeriodic;
    phase_ = index_[0];
    fill_with(layout.data, row * width_, tile_, minimum(tile_elements_ + row, phase_ + last - first) * width_);
  } else {
    mode_ = Mode::kGathered;
  }
}

ElementRun BroadcastReader::read(int64_t count) {
  if (mode_ == Mode::kInPlace) {
    const ElementRun run{position(), layout_->strides[0]};
    advance(count);
    return run;
  }
  if (mode_ == Mode::kPeriodic) {
    const ElementRun run{tile_ + phase_ * width_, 1};
    phase_ = (phase_ + count) % layout_->sizes[0];
    return run;
  }
  gather(count);
  return {tile_, 1};
}

// Within the current row, or to its end.
void BroadcastReader::advance(int64_t count) {
  const int64_t* sizes = layout_->sizes.data();
  const int64_t* strides = layout_->strides.data();
  int64_t* index = index_.data();
  for (int axis = 0; axis < index_.size(); ++axis, count = 1) {
    index[axis] += count;
    offset_ += count * strides[axis];
    if (index[axis] < sizes[axis]) return;
    offset_ -= sizes[axis] * strides[axis];
    index[axis] = 0;
  }
}

void BroadcastReader::gather(int64_t count) {
  for (int64_t done = 0; done < count;) {
    const int64_t length = minimum(row_remainder(), count - done);
    if (layout_->strides[0] == 0) {
      repeat_element(position(), width_, tile_ + done * width_, length);
    } else {
      std::memcpy(tile_ + done * width_, position(), length * width_);
    }
    advance(length);
    done += length;
  }
}

}  // namespace runnel::cpu
