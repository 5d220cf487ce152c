#include "base/shape.h"

#include <cstring>
#include <limits>

#include "base/error.h"

namespace runnel {

Dims Dims::filled(int64_t count, int64_t value) {
  require(count >= 0, "a list cannot have ", count, " entries");
  Dims dims;
  dims.reserve(count);
  dims.size_ = static_cast<int>(count);
  for (int64_t& entry : dims) entry = value;
  return dims;
}

void Dims::reserve(size_t count) {
  if (count <= static_cast<size_t>(capacity_)) return;
  require(count < std::numeric_limits<int>::max() / 2, "a list of ", count, " sizes or indices is too long");
  const size_t capacity = count + count / 2;
  auto* grown = new int64_t[capacity];
  std::memcpy(grown, data(), size_ * sizeof(int64_t));
  delete[] heap_;
  heap_ = grown;
  capacity_ = static_cast<int>(capacity);
}

void Dims::assign(const int64_t* values, size_t count) {
  if (count > static_cast<size_t>(capacity_)) reserve(count);
  int64_t* target = data();
  for (size_t i = 0; i < count; ++i) target[i] = values[i];
  size_ = static_cast<int>(count);
}

void Dims::push_back(int64_t value) {
  reserve(size_ + 1);
  data()[size_++] = value;
}

void Dims::insert(int position, int64_t value) {
  push_back(value);
  std::memmove(data() + position + 1, data() + position, (size_ - 1 - position) * sizeof(int64_t));
  data()[position] = value;
}

void Dims::erase(int position) {
  --size_;
  std::memmove(data() + position, data() + position + 1, (size_ - position) * sizeof(int64_t));
}

Dims& Dims::append(const Dims& more) & {
  const int count = more.size();
  for (int i = 0; i < count; ++i) push_back(more[i]);
  return *this;
}

bool operator==(const Dims& a, const Dims& b) {
  if (a.size() != b.size()) return false;
  for (int i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

void append_text(std::string& out, const Dims& dims) { out += cat('[', join(dims, ","), ']'); }

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size ", a, " + ", b, " is too large");
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "the size ", a, " * ", b, " is too large");
  return product;
}

int64_t element_count(const Dims& shape) {
  require(shape.size() <= kMaxRank, "rank ", shape.size(), " is above the limit of ", kMaxRank);
  // Zeros are left out of the check, so that no product of some of the sizes can overflow either.
  int64_t count = 1;
  bool is_empty = false;
  for (const int64_t size : shape) {
    require(size >= 0, "shape ", shape, " has a negative size");
    is_empty |= size == 0;
    require(size == 0 || !__builtin_mul_overflow(count, size, &count), "shape ", shape, " has too many elements");
  }
  return is_empty ? 0 : count;
}

int canonical_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims strides_of(const Dims& shape) {
  Dims strides = Dims::filled(shape.size(), 1);
  for (int axis = shape.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

PartialShape PartialShape::of_rank(int64_t rank) {
  require(rank <= kMaxRank, "rank ", rank, " is above the limit of ", kMaxRank);
  return rank < 0 ? PartialShape() : PartialShape(Dims::filled(rank, kUnknownDim));
}

int64_t PartialShape::dim(int64_t axis) const { return has_rank_ ? dims_[canonical_axis(axis, rank())] : kUnknownDim; }

bool PartialShape::is_fully_known() const {
  for (const int64_t size : dims_) {
    if (size < 0) return false;
  }
  return has_rank_;
}

int64_t PartialShape::known_element_count() const { return is_fully_known() ? element_count(dims_) : kUnknownDim; }

bool PartialShape::is_compatible_with(const PartialShape& other) const {
  if (!has_rank_ || !other.has_rank_) return true;
  if (rank() != other.rank()) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (dims_[axis] >= 0 && other.dims_[axis] >= 0 && dims_[axis] != other.dims_[axis]) return false;
  }
  return true;
}

PartialShape PartialShape::merged_with(const PartialShape& other) const {
  require(is_compatible_with(other), "shapes ", *this, " and ", other, " are incompatible");
  if (!has_rank_) return other;
  Dims dims = dims_;
  for (int axis = 0; axis < other.rank(); ++axis) dims[axis] = merge_dims(dims[axis], other.dims_[axis]);
  return dims;
}

PartialShape PartialShape::common_with(const PartialShape& other) const {
  if (!has_rank_ || rank() != other.rank()) return {};
  Dims dims = dims_;
  for (int axis = 0; axis < rank(); ++axis) {
    if (dims[axis] != other.dims_[axis]) dims[axis] = kUnknownDim;
  }
  return dims;
}

PartialShape PartialShape::with_rank(int rank) const {
  if (!has_rank_) return of_rank(rank);
  require(dims_.size() == rank, "shape ", *this, " must have rank ", rank);
  return *this;
}

PartialShape PartialShape::followed_by(const PartialShape& other) const {
  if (!has_rank_ || !other.has_rank_) return {};
  return Dims(dims_).append(other.dims_);
}

void append_text(std::string& out, const PartialShape& shape) {
  if (!shape.has_rank()) {
    out += "<unknown>";
    return;
  }
  out += '[';
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis > 0) out += ',';
    out += shape.dims()[axis] < 0 ? "?" : cat(shape.dims()[axis]);
  }
  out += ']';
}

int64_t merge_dims(int64_t a, int64_t b) {
  require(a < 0 || b < 0 || a == b, "sizes ", a, " and ", b, " must be equal");
  return a < 0 ? b : a;
}

}  // namespace runnel
