// What a gradient rule sees. It is a Scope, so `g.op("Mul", {...})` and `g.grad() * g.input(0)` build nodes.
//
// Gradients are dense, and follow TensorFlow's convention for complex values: grad * conj(derivative). Build them
// from ops that have gradients themselves, so that any order works. An input that is not set gets no gradient.
#pragma once

#include <vector>

#include "base/error.h"
#include "graph/scope.h"
#include "graph/value_info.h"

namespace runnel {

class GradientContext : public Scope {
 public:
  GradientContext(Node& node, std::string prefix, std::vector<Output> output_gradients, std::vector<bool> wanted);

  Node& forward() const { return node_; }
  const std::string& op_type() const { return node_.op; }
  const Attrs& attrs() const { return node_.attrs; }
  int input_count() const { return node_.input_count(); }
  int output_count() const { return node_.output_count(); }
  Value input(int index) { return wrap(node_.inputs[index]); }
  Value output(int index = 0) { return wrap({&node_, index}); }
  ValueInfo info(const Value& value) const;

  bool has_grad(int output) const { return static_cast<bool>(output_gradients_[output]); }
  Value grad(int output = 0);  // zeros if none arrived

  // Whether anything asks for this input's gradient. Setting an unwanted one only costs unused nodes.
  bool wants(int input) const { return wanted_[input]; }
  void set(int input, const Value& gradient) { input_gradients_[input] = gradient; }
  const std::vector<Output>& input_gradients() const { return input_gradients_; }

 private:
  Node& node_;
  std::vector<Output> output_gradients_;
  std::vector<bool> wanted_;
  std::vector<Output> input_gradients_;
};

// Zeros shaped like a gradient of `value`: for a variable's handle, like the variable.
Value zero_gradient(Scope& scope, Output value);

// The gradient of an op that passes input 0 through.
void identity_gradient(GradientContext& context);

}  // namespace runnel
