// GRUBlockCell and its gradient op.
#include <algorithm>

#include "backend/kernel_table.h"
#include "kernels/cpu/products/recurrent_cell.h"

namespace runnel::cpu {
namespace {

enum Input { kX, kHPrev, kGateWeights, kCandidateWeights, kGateBias, kCandidateBias, kR, kU, kC, kHGrad };
using Part = GateWeights::Part;

// result = state * W_state + (x * W_input + bias)
void affine(KernelContext& context, const RecurrentShape& shape, Input weights, Input bias, const float* state,
            float* result) {
  float* input_share = context.scratch<float>(shape.batch * context.input(bias).size());
  GateWeights(context, weights, shape, Part::kInput)
      .apply(read_floats(context, kX), shape.batch, read_floats(context, bias), true, input_share);
  GateWeights(context, weights, shape, Part::kState).apply(state, shape.batch, input_share, false, result);
}

struct GruCell {
  void operator()(KernelContext& context) const {
    const RecurrentCall call(context, "GRUBlockCell");
    const RecurrentShape& shape = call.shape();
    const int64_t cells = shape.cell_size;
    const int64_t size = shape.batch * cells;
    const float* h_prev = read_floats(context, kHPrev);
    float* r = call.output(0);
    float* u = call.output(1);
    float* c = call.output(2);
    float* h = call.output(3);

    float* gates = context.scratch<float>(2 * size);
    affine(context, shape, kGateWeights, kGateBias, h_prev, gates);
    apply_sigmoid(gates, 2 * size);
    for (int64_t row = 0; row < size; row += cells) {
      std::copy_n(gates + 2 * row, cells, r + row);
      std::copy_n(gates + 2 * row + cells, cells, u + row);
    }
    float* reset_state = gates;
    for (int64_t i = 0; i < size; ++i) reset_state[i] = h_prev[i] * r[i];
    affine(context, shape, kCandidateWeights, kCandidateBias, reset_state, c);
    apply_tanh(c, size);
    for (int64_t i = 0; i < size; ++i) h[i] = u[i] * (h_prev[i] - c[i]) + c[i];
    call.commit();
  }
};

struct GruCellGrad {
  void operator()(KernelContext& context) const {
    const RecurrentCall call(context, "GRUBlockCellGrad");
    const RecurrentShape& shape = call.shape();
    const int64_t cells = shape.cell_size;
    const int64_t size = shape.batch * cells;
    const float* h_prev = read_floats(context, kHPrev);
    const float* r = read_floats(context, kR);
    const float* u = read_floats(context, kU);
    const float* c = read_floats(context, kC);
    const float* h_grad = read_floats(context, kHGrad);
    float* x_grad = call.output(0);
    float* h_prev_grad = call.output(1);
    float* c_grad = call.output(2);
    float* gates_grad = call.output(3);
    const auto send_back = [&](Input weights, Part part, const float* gradient) {
      float* result = context.scratch<float>(context.input(part == Part::kInput ? kX : kHPrev).size());
      GateWeights(context, weights, shape, part).apply_transposed(gradient, shape.batch, result);
      return result;
    };

    for (int64_t i = 0; i < size; ++i) c_grad[i] = h_grad[i] * (1 - u[i]) * (1 - c[i] * c[i]);
    const float* reset_state_grad = send_back(kCandidateWeights, Part::kState, c_grad);
    for (int64_t row = 0; row < size; row += cells) {
      for (int64_t i = row; i < row + cells; ++i) {
        gates_grad[row + i] = reset_state_grad[i] * h_prev[i] * r[i] * (1 - r[i]);
        gates_grad[row + cells + i] = h_grad[i] * (h_prev[i] - c[i]) * u[i] * (1 - u[i]);
      }
    }
    const float* h_by_gates = send_back(kGateWeights, Part::kState, gates_grad);
    for (int64_t i = 0; i < size; ++i) h_prev_grad[i] = h_by_gates[i] + reset_state_grad[i] * r[i] + h_grad[i] * u[i];
    const float* x_by_gates = send_back(kGateWeights, Part::kInput, gates_grad);
    const float* x_by_candidate = send_back(kCandidateWeights, Part::kInput, c_grad);
    for (int64_t i = 0; i < shape.batch * shape.input_size; ++i) x_grad[i] = x_by_gates[i] + x_by_candidate[i];
    call.commit();
  }
};

}  // namespace

void register_gru_kernels(KernelTable& table) {
  table.add_untyped<GruCell>("GRUBlockCell").types(DType::kFloat);
  table.add_untyped<GruCellGrad>("GRUBlockCellGrad").types(DType::kFloat);
}

}  // namespace runnel::cpu
