// Carries attributes across the plug-in boundary as C structs.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/abi.h"
#include "base/attrs.h"

namespace runnel {

// Borrows from `attrs`. Tensors and functions are left out: the core runs the ops that have them.
class PackedAttrs {
 public:
  explicit PackedAttrs(const Attrs& attrs);

  std::span<const RnAttr> view() const { return attrs_; }

 private:
  template <class Item, class Range, class Convert>
  void add(const Attrs::Entry& entry, RnAttrKind kind, const Range& values, Convert convert);

  std::vector<RnAttr> attrs_;
  std::vector<std::shared_ptr<void>> items_;
};

Attrs unpack_attrs(std::span<const RnAttr> packed);

}  // namespace runnel
