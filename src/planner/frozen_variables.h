// Lets a plan treat the variables that it only reads as constants, until something writes them.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "planner/block.h"

namespace runnel {

class FunctionLibrary;
class Variable;

class FrozenVariables {
 public:
  // Freezes nothing.
  FrozenVariables() = default;
  // For the plan of `entry`, whose variable handles must have been made constants already.
  FrozenVariables(const Block& entry, FunctionLibrary& library);

  // The value of the variable behind `handle`, on which the plan then depends. No value if it cannot be frozen.
  Tensor freeze(const Tensor& handle);

  // Whether none of the frozen variables has been written since.
  bool are_current() const;

 private:
  struct Snapshot {
    std::shared_ptr<const Variable> variable;
    uint64_t version;
  };

  bool is_enabled_ = false;
  std::set<const Object*> written_;
  std::vector<Snapshot> snapshots_;
};

}  // namespace runnel
