// Lets a plan take variables' shapes, and the values of those that it only reads, as constants until they change.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "planner/block.h"

namespace runnel {

class FunctionLibrary;
class Variable;

enum class Freezing { kNothing, kShapes, kValues };

class FrozenVariables {
 public:
  FrozenVariables() = default;
  // For the plan of `entry`, whose variable handles must have been made constants already.
  FrozenVariables(const Block& entry, FunctionLibrary& library, Freezing level);

  // What the plan may assume of the variable behind `handle`, and from then on depends on. The dtype is invalid if
  // that is nothing.
  BlockValue freeze(const Tensor& handle);

  // Whether all that was assumed still holds.
  bool are_current() const;

 private:
  struct Snapshot {
    std::shared_ptr<const Variable> variable;
    uint64_t (Variable::*counter)() const;
    uint64_t count;
  };

  Freezing level_ = Freezing::kNothing;
  std::set<const Object*> updated_;   // in place, keeping their shapes
  std::set<const Object*> replaced_;  // by assignment
  std::vector<Snapshot> snapshots_;
};

}  // namespace runnel
