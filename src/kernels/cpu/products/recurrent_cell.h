// What the LSTM and GRU kernels share. All of it is in float.
#pragma once

#include <vector>

#include "geometry/recurrent.h"
#include "kernels/cpu/products/working_type.h"

namespace runnel::cpu {

// Checks the shapes of a recurrent op's inputs, and allocates its outputs as zeros.
class RecurrentCall {
 public:
  RecurrentCall(KernelContext& context, std::string_view op);

  const RecurrentShape& shape() const { return shape_; }
  float* output(int index) const { return outputs_[index].floats(); }
  void commit() const;  // also makes NaNs canonical

 private:
  RecurrentShape shape_;
  std::vector<WorkingOutput> outputs_;
};

// A run of rows of a weight matrix: those that multiply a cell's input, or those that multiply its state.
class GateWeights {
 public:
  enum class Part { kInput, kState };

  GateWeights(KernelContext& context, int input, const RecurrentShape& shape, Part part);

  // gates = values * weights + addend, where the addend is a bias or has the shape of the gates.
  void apply(const float* values, int64_t count, const float* addend, bool is_bias, float* gates) const;
  // result = gates * weights^T
  void apply_transposed(const float* gates, int64_t count, float* result) const;
  // Writes this part's rows of the whole matrix `result`, as values^T * gates.
  void gradient(const float* values, const float* gates, int64_t count, float* result) const;

 private:
  KernelContext& context_;
  Factor weights_;
  int64_t rows_;
  int64_t columns_;
  int64_t offset_;
};

// Both work in place.
void apply_sigmoid(float* values, int64_t count);
void apply_tanh(float* values, int64_t count);

}  // namespace runnel::cpu
