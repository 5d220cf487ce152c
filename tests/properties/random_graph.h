// Seeded graphs of float tensors. One seed gives the same graph, state and feeds under any configuration.
#pragma once

#include "support/op_test.h"

namespace runnel::test {

class RandomGraph {
 public:
  RandomGraph(uint64_t seed, const SessionConfig& config);

  // One run with new feeds: the last value, some on the way to it, its gradients, and the variables that runs update.
  std::vector<Tensor> run();

 private:
  // A value, and its shape in every run.
  struct Known {
    Value value;
    Dims shape;
  };

  int64_t pick(int64_t count) { return random_.between(0, count - 1); }
  template <class Item>
  Item one_of(std::initializer_list<Item> items) {
    return items.begin()[pick(std::ssize(items))];
  }

  Value fed(DType dtype, const Dims& shape, double low, double high);
  Value parameter(const Dims& shape);
  Value indices(int64_t count, int64_t limit);
  Value condition();
  Value operand_for(const Dims& shape);
  Known with_rank(const Known& x, int rank);

  Known unary(const Known& x);
  Known binary(const Known& x);
  Known product(const Known& x);
  Known convolution(const Known& x);
  Known pad(const Known& x);
  Known transpose(const Known& x);
  Known broadcast(const Known& x);
  Known gather(const Known& x);
  Known segment_sum(const Known& x);
  Known reduce(const Known& x);
  Known normalise(const Known& x);
  Known update(const Known& x);
  Known call(const Known& x);
  Known branch(const Known& x);
  Known loop(const Known& x);

  struct Input {
    Value placeholder;
    Dims shape;
    double low;
    double high;
  };

  Random random_;
  TestGraph g_;
  std::vector<Input> inputs_;
  std::vector<Known> values_;
  std::vector<Value> fetches_;
  std::vector<Node*> updates_;
};

}  // namespace runnel::test
