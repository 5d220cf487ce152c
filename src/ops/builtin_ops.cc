#include "ops/builtin_ops.h"

namespace runnel {

#define RUNNEL_FAMILY(family) void register_##family##_ops(OpRegistry& ops);
#include "ops/families.def"
#undef RUNNEL_FAMILY

const OpRegistry& builtin_ops() {
  // Never destroyed: a client's static objects may still use graphs while the process exits.
  static const OpRegistry* const registry = [] {
    OpRegistry ops;
#define RUNNEL_FAMILY(family) register_##family##_ops(ops);
#include "ops/families.def"
#undef RUNNEL_FAMILY
    return new OpRegistry(std::move(ops));
  }();
  return *registry;
}

}  // namespace runnel
