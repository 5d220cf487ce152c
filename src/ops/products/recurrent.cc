// Fused LSTM and GRU cells. As in TensorFlow, gradients flow from the new state alone, and pass through the clip.
#include "geometry/recurrent.h"

#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

constexpr int kCellStateOutput = 1;
constexpr int kHiddenStateOutput = 6;

void recurrent_shape(ShapeContext& context) {
  std::vector<PartialShape> inputs;
  for (int i = 0; i < context.input_count(); ++i) inputs.push_back(context.input(i));
  const RecurrentShape shape(context.op(), inputs);
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, shape.outputs[i]);
}

// A gradient op takes the node's inputs, its first outputs and then the gradients.
std::vector<Value> run_gradient_op(GradientContext& g, std::string_view op, int outputs,
                                   std::initializer_list<int> gradients) {
  std::vector<Value> inputs;
  for (int i = 0; i < g.input_count(); ++i) inputs.push_back(g.input(i));
  for (int i = 0; i < outputs; ++i) inputs.push_back(g.output(i));
  for (const int output : gradients) inputs.push_back(g.grad(output));
  return g.op_outputs(op, inputs, g.attrs().subset({"use_peephole"}));
}

// For gates = [x, state] * weights + bias.
void set_weight_gradients(GradientContext& g, int weights, int bias, const Value& x, const Value& state,
                          const Value& gates) {
  g.set(weights, g.op("MatMul", {g.concat({x, state}, 1), gates}, {{"transpose_a", true}}));
  g.set(bias, g.op("Sum", {gates, g.scalar_int(0)}));
}

void block_lstm_gradient(GradientContext& g) {
  const auto gradients = run_gradient_op(g, g.op_type() == "BlockLSTM" ? "BlockLSTMGrad" : "BlockLSTMGradV2", 7,
                                         {kCellStateOutput, kHiddenStateOutput});
  for (int i = 1; i < g.input_count(); ++i) g.set(i, gradients[i - 1]);
}

void lstm_cell_gradient(GradientContext& g) {
  const auto gradients = run_gradient_op(g, "LSTMBlockCellGrad", 6, {kCellStateOutput, kHiddenStateOutput});
  const Value gates = gradients[1];
  const Value joined = g.op("MatMul", {gates, g.input(3)}, {{"transpose_b", true}});
  const Value sizes = g.concat({g.tail(g.shape_of(g.input(0), DType::kInt64), 1), g.ints({-1}, DType::kInt64)});
  const auto parts = g.op_outputs("SplitV", {joined, sizes, g.scalar_int(1)}, {{"num_split", 2}});
  g.set(0, parts[0]);
  g.set(1, gradients[0]);
  g.set(2, parts[1]);
  for (int peephole = 0; peephole < 3; ++peephole) g.set(4 + peephole, gradients[2 + peephole]);
  set_weight_gradients(g, 3, 7, g.input(0), g.input(2), gates);
}

void gru_cell_gradient(GradientContext& g) {
  const auto gradients = run_gradient_op(g, "GRUBlockCellGrad", 3, {3});
  g.set(0, gradients[0]);
  g.set(1, gradients[1]);
  set_weight_gradients(g, 2, 4, g.input(0), g.input(1), gradients[3]);
  set_weight_gradients(g, 3, 5, g.input(0), g.input(1) * g.output(0), gradients[2]);
}

}  // namespace

void register_recurrent_ops(OpRegistry& ops) {
  ops.add(
      "BlockLSTM(seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T) -> (i: T, cs: "
      "T, f: T, o: T, ci: T, co: T, h: T) [forget_bias: float = 1.0, cell_clip: float = 3.0, use_peephole: bool = "
      "false, T: type in {half, float}]",
      recurrent_shape, block_lstm_gradient);
  ops.add(
      "BlockLSTMV2(seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T) -> (i: T, cs:"
      " T, f: T, o: T, ci: T, co: T, h: T) [cell_clip: float = 0.0, use_peephole: bool = false, T: type in {half, "
      "float}]",
      recurrent_shape, block_lstm_gradient);
  ops.add(
      "BlockLSTMGrad|BlockLSTMGradV2(seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, "
      "b: T, i: T, cs: T, f: T, o: T, ci: T, co: T, h: T, cs_grad: T, h_grad: T) -> (x_grad: T, cs_prev_grad: T, "
      "h_prev_grad: T, w_grad: T, wci_grad: T, wcf_grad: T, wco_grad: T, b_grad: T) [use_peephole: bool, T: type in "
      "{half, float}]",
      recurrent_shape);
  ops.add(
      "LSTMBlockCell(x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T) -> (i: T, cs: T, f: T, o: T, "
      "ci: T, co: T, h: T) [forget_bias: float = 1.0, cell_clip: float = 3.0, use_peephole: bool = false, T: type in "
      "{half, float}]",
      recurrent_shape, lstm_cell_gradient);
  ops.add(
      "LSTMBlockCellGrad(x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T, i: T, cs: T, f: T, o: T, "
      "ci: T, co: T, cs_grad: T, h_grad: T) -> (cs_prev_grad: T, dicfo: T, wci_grad: T, wcf_grad: T, wco_grad: T) "
      "[use_peephole: bool, T: type in {half, float}]",
      recurrent_shape);
  ops.add(
      "GRUBlockCell(x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T) -> (r: T, u: T, c: T, h: T) [T: type in "
      "{float}]",
      recurrent_shape, gru_cell_gradient);
  ops.add(
      "GRUBlockCellGrad(x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T, r: T, u: T, c: T, d_h: T) -> (d_x: T, "
      "d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T) [T: type in {float}]",
      recurrent_shape);
}

}  // namespace runnel
