// Operations that run other programs. The programs must outlive them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/operation.h"

namespace runnel {

struct Program;

std::unique_ptr<Operation> make_call(const Program& body);
// Input 0 chooses the branch, and the rest are its arguments.
std::unique_ptr<Operation> make_if(const Program& then_branch, const Program& else_branch);
std::unique_ptr<Operation> make_case(std::vector<const Program*> branches);
std::unique_ptr<Operation> make_while(const Program& condition, const Program& body);
std::unique_ptr<Operation> make_counted_loop(int64_t turns, const Program& body);

// An Enter/Exit frame. `body` is one iteration: it takes the entered values and then what each NextIteration gave, and
// returns the new NextIteration values and then the Exits. An input that is not invariant is dead after the first.
std::unique_ptr<Operation> make_frame(const Program& body, std::vector<bool> is_invariant);

// Runs `unfused` on the same inputs if `fused` declines.
std::unique_ptr<Operation> make_fallback(std::shared_ptr<const Operation> fused, const Program& unfused);

// Runs `on_host` if `on_card` fails with UNIMPLEMENTED, as it does for the few shapes that only the CPU serves.
std::unique_ptr<Operation> make_host_fallback(std::shared_ptr<const Operation> on_card,
                                              std::shared_ptr<const Operation> on_host);

// TensorFlow's truth value: a scalar is true unless zero or empty text; anything else is true unless it has no
// elements.
bool truth_of(const Tensor& host_tensor);

}  // namespace runnel
