// Shapes: `Dims` when known, `PartialShape` while a graph is built.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>

namespace runnel {

inline constexpr int kMaxRank = 254;
inline constexpr int64_t kUnknownDim = -1;

// A short list of integers (a shape, axes, strides) that stays off the heap up to six entries.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) { assign(values.begin(), values.size()); }
  Dims(std::span<const int64_t> values) { assign(values.data(), values.size()); }
  Dims(const int64_t* first, const int64_t* last) { assign(first, static_cast<size_t>(last - first)); }
  Dims(const Dims& other) { assign(other.data(), other.size_); }
  Dims(Dims&& other) noexcept { take(other); }
  Dims& operator=(const Dims& other) {
    if (this != &other) assign(other.data(), other.size_);
    return *this;
  }
  Dims& operator=(Dims&& other) noexcept {
    if (this != &other) {
      delete[] heap_;
      take(other);
    }
    return *this;
  }
  ~Dims() { delete[] heap_; }
  static Dims filled(int64_t count, int64_t value);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* data() { return heap_ ? heap_ : inline_; }
  const int64_t* data() const { return heap_ ? heap_ : inline_; }
  int64_t* begin() { return data(); }
  int64_t* end() { return data() + size_; }
  const int64_t* begin() const { return data(); }
  const int64_t* end() const { return data() + size_; }
  int64_t& operator[](int64_t i) { return data()[i]; }
  int64_t operator[](int64_t i) const { return data()[i]; }
  int64_t& back() { return data()[size_ - 1]; }
  int64_t back() const { return data()[size_ - 1]; }

  void push_back(int64_t value);
  void pop_back() { --size_; }
  void insert(int position, int64_t value);
  void erase(int position);
  Dims& append(const Dims& more) &;
  Dims append(const Dims& more) && { return std::move(append(more)); }
  Dims slice(int first, int last) const { return {data() + first, data() + last}; }
  Dims slice(int first) const { return slice(first, size_); }

  friend bool operator==(const Dims& a, const Dims& b);

 private:
  static constexpr int kInlineCapacity = 6;

  void assign(const int64_t* values, size_t count);
  void reserve(size_t count);
  void take(Dims& other) {
    heap_ = other.heap_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    __builtin_memcpy(inline_, other.inline_, sizeof inline_);
    other.heap_ = nullptr;
    other.size_ = 0;
    other.capacity_ = kInlineCapacity;
  }

  int64_t* heap_ = nullptr;
  int size_ = 0;
  int capacity_ = kInlineCapacity;
  int64_t inline_[kInlineCapacity] = {};
};

void append_text(std::string& out, const Dims& dims);

// These three fail with INVALID_ARGUMENT on overflow; `element_count` also on a negative size or too high a rank.
int64_t element_count(const Dims& shape);
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);

// Maps an axis in [-rank, rank) to [0, rank), or fails.
int canonical_axis(int64_t axis, int rank);

// Row-major strides, in elements.
Dims strides_of(const Dims& shape);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

// A shape whose rank, or some of whose sizes (kUnknownDim), may be unknown.
class PartialShape {
 public:
  PartialShape() = default;  // unknown rank
  PartialShape(Dims dims) : has_rank_(true), dims_(static_cast<Dims&&>(dims)) {}
  static PartialShape scalar() { return Dims(); }
  static PartialShape of_rank(int64_t rank);

  bool has_rank() const { return has_rank_; }
  int rank() const { return has_rank_ ? dims_.size() : -1; }
  const Dims& dims() const { return dims_; }
  // Counts from the end if negative. kUnknownDim if the rank is unknown; fails if out of range.
  int64_t dim(int64_t axis) const;
  bool is_fully_known() const;
  int64_t known_element_count() const;  // kUnknownDim unless fully known

  bool is_compatible_with(const PartialShape& other) const;
  // All that the two say together. Fails if they contradict each other.
  PartialShape merged_with(const PartialShape& other) const;
  // Only what the two agree on.
  PartialShape common_with(const PartialShape& other) const;
  // This shape with its rank known, or fails.
  PartialShape with_rank(int rank) const;
  PartialShape followed_by(const PartialShape& other) const;

  friend bool operator==(const PartialShape& a, const PartialShape& b) = default;

 private:
  bool has_rank_ = false;
  Dims dims_;
};

void append_text(std::string& out, const PartialShape& shape);

// Whichever size is known. Fails if both are and they differ.
int64_t merge_dims(int64_t a, int64_t b);

}  // namespace runnel
