#pragma once

#include "graph/shape_context.h"

namespace runnel {

// What is known of the shape of the variable, or of the items, behind input 0.
inline PartialShape contents_shape(const ShapeContext& c) {
  return c.info(0).contents.size() == 1 ? c.info(0).contents[0].shape : PartialShape();
}

}  // namespace runnel
