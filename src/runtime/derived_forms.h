// What is made from a constant or a variable, such as packed weights or a copy on a card, stays with its buffer.
#pragma once

#include <string>
#include <string_view>

#include "base/tensor.h"

namespace runnel {

bool keeps_derived_forms(const Tensor& tensor);

// One form of one tensor. The tensor must outlive it.
class DerivedForm {
 public:
  DerivedForm(const Tensor& source, std::string_view name);
  DerivedForm(const DerivedForm&) = delete;
  DerivedForm& operator=(const DerivedForm&) = delete;

  // Null if it has not been kept.
  BufferRef find() const;
  bool can_be_kept() const;
  // Returns the earlier one if another thread kept one first.
  BufferRef keep(BufferRef form) const;

 private:
  const Tensor& source_;
  std::string_view key_;  // empty unless the source keeps forms
  char short_key_[112];   // a form is looked up on every run, so the usual key stays off the heap
  std::string long_key_;
};

}  // namespace runnel
