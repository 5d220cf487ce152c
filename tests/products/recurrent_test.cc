#include <algorithm>

#include "products/reference.h"

namespace runnel::test {
namespace {

constexpr int64_t kSteps = 3, kBatch = 2, kInputs = 2, kCells = 3;

std::vector<Tensor> random_tensors(const std::vector<Dims>& shapes) {
  Random random(1);
  std::vector<Tensor> tensors;
  for (const Dims& shape : shapes) tensors.push_back(random.tensor(DType::kFloat, shape));
  return tensors;
}

// x, cs_prev, h_prev, w, the three peepholes and the bias.
std::vector<Tensor> lstm_inputs(const Dims& x) {
  return random_tensors({x,
                         {kBatch, kCells},
                         {kBatch, kCells},
                         {kInputs + kCells, 4 * kCells},
                         {kCells},
                         {kCells},
                         {kCells},
                         {4 * kCells}});
}

std::vector<Tensor> gru_inputs() {
  return random_tensors({{kBatch, kInputs},
                         {kBatch, kCells},
                         {kInputs + kCells, 2 * kCells},
                         {kInputs + kCells, kCells},
                         {2 * kCells},
                         {kCells}});
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// One element of [x, state] * w + bias.
double gate(const Tensor& x, const std::vector<double>& state, const Tensor& w, const Tensor& bias, int64_t row,
            int64_t column) {
  double sum = bias.data<float>()[column];
  for (int64_t k = 0; k < kInputs + kCells; ++k) {
    const double value = k < kInputs ? x.data<float>()[row * kInputs + k] : state[row * kCells + k - kInputs];
    sum += value * w.data<float>()[k * w.dim(1) + column];
  }
  return sum;
}

Attrs clipped_with_peepholes() { return {{"use_peephole", true}, {"forget_bias", 0.5F}, {"cell_clip", 0.4F}}; }

TEST(Lstm, CellMatchesItsEquations) {
  const auto in = lstm_inputs({kBatch, kInputs});
  std::vector<double> cs, h;
  for (int64_t at = 0; at < kBatch * kCells; ++at) {
    const int64_t j = at % kCells;
    const auto pre = [&](int which) {
      return gate(in[0], numbers(in[2]), in[3], in[7], at / kCells, which * kCells + j);
    };
    const double previous = numbers(in[1])[at];
    const double i = sigmoid(pre(0) + previous * numbers(in[4])[j]);
    const double f = sigmoid(pre(2) + 0.5 + previous * numbers(in[5])[j]);
    cs.push_back(std::clamp(i * std::tanh(pre(1)) + f * previous, -0.4, 0.4));
    h.push_back(sigmoid(pre(3) + cs.back() * numbers(in[6])[j]) * std::tanh(cs.back()));
  }
  const auto results = run_op("LSTMBlockCell", in, clipped_with_peepholes());
  EXPECT_TRUE(near(results[1], floats({kBatch, kCells}, cs)));
  EXPECT_TRUE(near(results[6], floats({kBatch, kCells}, h)));
}

std::vector<Tensor> with_length(int64_t length, std::vector<Tensor> inputs) {
  inputs.insert(inputs.begin(), Tensor::scalar(length));
  return inputs;
}

TEST(Lstm, BlockRepeatsTheCellUpToItsLength) {
  auto in = lstm_inputs({kSteps, kBatch, kInputs});
  const Tensor x = in[0];
  const auto block = run_op("BlockLSTM", with_length(2, in), clipped_with_peepholes());
  const auto step_of = [](const Tensor& all, int64_t step) {
    return all.part(step * kBatch * all.dim(2), all.shape().slice(1));
  };
  for (int64_t step = 0; step < 2; ++step) {
    in[0] = step_of(x, step);
    const auto cell = run_op("LSTMBlockCell", in, clipped_with_peepholes());
    for (int i = 0; i < 7; ++i) EXPECT_EQ(step_of(block[i], step), cell[i]);
    in[1] = cell[1];
    in[2] = cell[6];
  }
  EXPECT_EQ(step_of(block[6], 2), zeros({kBatch, kCells}));
}

TEST(Lstm, SecondVersionHasTheForgetGateSecond) {
  auto in = lstm_inputs({kSteps, kBatch, kInputs});
  const Tensor expected = run_op("BlockLSTM", with_length(kSteps, in), {{"forget_bias", 0.0F}, {"cell_clip", 0.0F}})[6];
  for (const int input : {3, 7}) {
    for (int64_t row = 0; row < in[input].size(); row += 4 * kCells) {
      float* second = in[input].data<float>() + row + kCells;
      std::swap_ranges(second, second + kCells, second + kCells);
    }
  }
  EXPECT_EQ(run_op("BlockLSTMV2", with_length(kSteps, in))[6], expected);
}

TEST(Lstm, GradientsMatch) {
  for (const std::string op : {"LSTMBlockCell", "BlockLSTM", "BlockLSTMV2"}) {
    const bool is_block = op != "LSTMBlockCell";
    const auto formula = [&](Scope& scope, std::vector<Value> in) {
      if (is_block) in.insert(in.begin(), scope.scalar_int(2, DType::kInt64));
      const auto outputs = scope.op_outputs(op, in, {{"use_peephole", true}});
      return outputs[1] + 2 * outputs[6];
    };
    const auto inputs = lstm_inputs(is_block ? Dims{kSteps, kBatch, kInputs} : Dims{kBatch, kInputs});
    EXPECT_TRUE(gradients_match(formula, inputs, 1, 2e-3, 1e-2)) << op;
  }
}

TEST(Lstm, ChecksItsInputs) {
  auto in = lstm_inputs({kSteps, kBatch, kInputs});
  EXPECT_TRUE(is_refused("BlockLSTM", with_length(kSteps + 1, in), {}, "seq_len_max"));
  EXPECT_TRUE(is_refused("LSTMBlockCell", in, {}, "input 0 must have shape"));
  in[3] = zeros({kInputs, 4 * kCells});
  EXPECT_TRUE(is_refused("BlockLSTM", with_length(kSteps, in), {}, "input 4 must have shape [5,12]"));
}

TEST(Gru, MatchesItsEquations) {
  const auto in = gru_inputs();
  const auto previous = numbers(in[1]);
  std::vector<double> reset, h;
  for (int64_t at = 0; at < kBatch * kCells; ++at) {
    reset.push_back(previous[at] * sigmoid(gate(in[0], previous, in[2], in[4], at / kCells, at % kCells)));
  }
  for (int64_t at = 0; at < kBatch * kCells; ++at) {
    const double u = sigmoid(gate(in[0], previous, in[2], in[4], at / kCells, kCells + at % kCells));
    h.push_back(u * previous[at] + (1 - u) * std::tanh(gate(in[0], reset, in[3], in[5], at / kCells, at % kCells)));
  }
  EXPECT_TRUE(near(run_op("GRUBlockCell", in)[3], floats({kBatch, kCells}, h)));
}

TEST(Gru, GradientsMatch) {
  const auto formula = [](Scope& scope, const std::vector<Value>& in) {
    return scope.op_outputs("GRUBlockCell", in)[3];
  };
  EXPECT_TRUE(gradients_match(formula, gru_inputs(), 1, 2e-3, 1e-2));
}

}  // namespace
}  // namespace runnel::test
