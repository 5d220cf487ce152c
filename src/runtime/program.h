// The executor. A program is an immutable list of steps over numbered slots; each run has slots of its own.
// A slot without a value is dead: it lies on the branch of a Switch that was not taken.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/operation.h"

namespace runnel {

inline constexpr int kNoSlot = -1;

class Variable;

inline constexpr int kNoView = -1;

struct Operand {
  enum class Source : uint8_t {
    kSlot,
    kConstant,
    kLayout,    // one of Layout::values
    kVariable,  // it is read now
  };

  Source source = Source::kSlot;
  bool is_last_use = false;  // the value is moved out of its slot, so that its buffer can be reused or freed
  int index = 0;
  int view = kNoView;  // the shape in Layout::views that it is given
};

struct Step {
  enum class Liveness : uint8_t {
    kAlways,    // nothing it reads can be dead, or it deals with dead inputs itself
    kAllInputs  // one dead operand skips the step, and makes its outputs dead
  };

  enum class Kind : uint8_t {
    kPlain,
    kFused,    // its errors come from the unfused steps, with their names
    kControl,  // it only runs other programs
  };

  // What it may do in a part that a card replays; see card_parts.h.
  enum class Role : uint8_t {
    kInTurn,       // nothing, since it has effects or runs other programs
    kAheadOfCard,  // run before the card's steps
    kHostWork,     // that, or be recorded with them
    kCardWork,
  };

  std::shared_ptr<const Operation> operation;
  std::vector<Operand> operands;  // the inputs, then guards that count for liveness alone
  size_t input_count = 0;
  std::vector<int> outputs;  // kNoSlot for one that nothing reads
  std::vector<int> places;   // see OpCall
  Liveness liveness = Liveness::kAlways;
  Kind kind = Kind::kPlain;
  Role role = Role::kInTurn;
  bool may_keep_inputs = false;  // beyond the step, where the memory plan cannot follow them
  bool commits = false;          // from here on, the run cannot start again; see Premises
  Device* device = nullptr;
  uint64_t host_inputs = 0;  // of a card's kernel; see RnKernelRow
  std::string node;
  std::string op;
  std::string equation;  // of a product, for profiles

  std::string description() const;
};

struct Program {
  struct Read {
    std::shared_ptr<Variable> variable;
    DType dtype;
  };

  std::vector<Tensor> constants;
  std::vector<Read> reads;
  std::vector<int> arguments;  // slots
  std::vector<Step> steps;
  std::vector<Operand> results;
  size_t slot_count = 0;
  size_t widest_step = 0;  // operands and outputs together

  // Takes the values out of `argument_values`, which may be the same span as `result_values`.
  void run(std::span<Tensor> argument_values, std::span<Tensor> result_values, RunState& state) const;
};

}  // namespace runnel
