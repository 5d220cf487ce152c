#include "properties/random_graph.h"

#include <numeric>

#include "graph/function_builder.h"
#include "graph/graph.h"

namespace runnel::test {
namespace {

constexpr DType kFloat = DType::kFloat;
constexpr int64_t kMaxElements = 3000;

using Values = std::vector<Value>;

}  // namespace

RandomGraph::RandomGraph(uint64_t seed, const SessionConfig& config) : random_(seed), g_(kCpu, config) {
  Dims shape;
  for (int64_t rank = random_.between(1, 4); rank > 0; --rank) shape.push_back(one_of<int64_t>({1, 2, 3, 5, 8, 17}));
  const Value input = fed(kFloat, shape, -2, 2);
  values_.push_back({input, shape});
  using G = RandomGraph;
  for (int64_t steps = random_.between(3, 16); steps > 0; --steps) {
    const Known x = pick(5) == 0 ? values_[pick(std::ssize(values_))] : values_.back();
    // Element-wise steps are the most frequent, since they are what the other ops are fused with.
    const auto step = pick(2) == 0 ? one_of({&G::unary, &G::binary, &G::binary})
                                   : one_of({&G::product, &G::product, &G::convolution, &G::convolution, &G::pad,
                                             &G::transpose, &G::broadcast, &G::gather, &G::segment_sum, &G::reduce,
                                             &G::normalise, &G::update, &G::call, &G::branch, &G::loop});
    values_.push_back(element_count(x.shape) > kMaxElements ? reduce(x) : (this->*step)(x));
  }
  fetches_.push_back(values_.back().value);
  for (int64_t more = pick(3); more > 0; --more) fetches_.push_back(values_[pick(std::ssize(values_))].value);
  if (pick(3) == 0) fetches_.push_back(g_.gradients({values_.back().value}, {input})[0]);
}

std::vector<Tensor> RandomGraph::run() {
  TestGraph::Feeds feeds;
  for (const auto& [placeholder, shape, low, high] : inputs_) {
    feeds.emplace_back(placeholder, random_.tensor(placeholder.dtype(), shape, low, high));
  }
  return g_.run(fetches_, feeds, updates_);
}

Value RandomGraph::fed(DType dtype, const Dims& shape, double low, double high) {
  inputs_.push_back({g_.placeholder(dtype, pick(2) == 0 ? PartialShape(shape) : PartialShape::of_rank(shape.size())),
                     shape, low, high});
  return inputs_.back().placeholder;
}

// A constant, a variable or a feed; the first two perhaps through an op that the optimiser can fold.
Value RandomGraph::parameter(const Dims& shape) {
  const int64_t kind = pick(5);
  if (kind == 0) return fed(kFloat, shape, -1, 1);
  const Tensor contents = random_.tensor(kFloat, shape);
  const Value value = kind <= 2 ? g_.constant(contents) : g_.read(g_.variable(contents));
  return pick(4) == 0 ? g_.op("Tanh", {value}) : value;
}

Value RandomGraph::indices(int64_t count, int64_t limit) {
  const DType dtype = one_of({DType::kInt32, DType::kInt64});
  const auto high = static_cast<double>(limit);
  return pick(2) == 0 ? fed(dtype, {count}, 0, high) : g_.constant(random_.tensor(dtype, {count}, 0, high));
}

Value RandomGraph::condition() { return g_.op("Greater", {parameter({}), g_.scalar(0, kFloat)}); }

// Something that broadcasts to `shape`.
Value RandomGraph::operand_for(const Dims& shape) {
  const Known& earlier = values_[pick(std::ssize(values_))];
  if (earlier.shape == shape) return earlier.value;
  Dims sizes = shape.slice(static_cast<int>(pick(2) == 0 ? std::max(shape.size() - 1, 0) : pick(shape.size() + 1)));
  for (int64_t& size : sizes) size = pick(4) == 0 ? 1 : size;
  return parameter(sizes);
}

// Joins the leading axes, or adds some.
RandomGraph::Known RandomGraph::with_rank(const Known& x, int rank) {
  if (x.shape.size() == rank) return x;
  Dims shape = x.shape;
  while (shape.size() < rank) shape.insert(0, 1);
  for (; shape.size() > rank; shape.erase(0)) shape[1] *= shape[0];
  return {g_.reshape(x.value, g_.ints(shape)), shape};
}

RandomGraph::Known RandomGraph::unary(const Known& x) {
  const char* op = one_of({"Relu", "Relu6", "LeakyRelu", "Elu", "Tanh", "Sigmoid", "Softplus", "Neg", "Abs", "Square",
                           "Erf", "Sin", "Identity"});
  return {g_.op(op, {x.value}), x.shape};
}

RandomGraph::Known RandomGraph::binary(const Known& x) {
  if (x.shape.size() >= 2 && pick(5) == 0) return {g_.op("BiasAdd", {x.value, parameter({x.shape.back()})}), x.shape};
  const char* op =
      one_of({"AddV2", "AddV2", "Sub", "Mul", "Mul", "RealDiv", "Maximum", "Minimum", "SquaredDifference"});
  const Value other = operand_for(x.shape);
  return {g_.op(op, pick(3) == 0 ? Values{other, x.value} : Values{x.value, other}), x.shape};
}

RandomGraph::Known RandomGraph::product(const Known& x) {
  const bool is_batched = pick(3) == 0;
  auto [left, shape] = with_rank(x, is_batched ? 3 : 2);
  const bool flips_left = pick(4) == 0;
  const bool flips_right = pick(3) == 0;
  if (flips_left) std::swap(shape[shape.size() - 2], shape.back());
  const int64_t inner = std::exchange(shape.back(), one_of<int64_t>({1, 4, 9, 33}));
  const Value right = parameter(flips_right ? Dims{shape.back(), inner} : Dims{inner, shape.back()});
  if (is_batched)
    return {g_.op("BatchMatMulV2", {left, right}, {{"adj_x", flips_left}, {"adj_y", flips_right}}), shape};
  return {g_.op("MatMul", {left, right}, {{"transpose_a", flips_left}, {"transpose_b", flips_right}}), shape};
}

RandomGraph::Known RandomGraph::convolution(const Known& x) {
  auto [image, shape] = with_rank(x, 4);
  if (pick(2) == 0) {
    const Dims amounts = {0, 0, pick(3), pick(2), pick(2), pick(3), 0, 0};
    image = g_.op("Pad", {image, g_.constant(Tensor::from_ints(amounts).reshaped({4, 2}))});
    for (const int axis : {1, 2}) shape[axis] += amounts[2 * axis] + amounts[2 * axis + 1];
  }
  const bool is_depthwise = pick(3) == 0;
  const bool is_same = pick(3) == 0;
  const int64_t stride = one_of<int64_t>({1, 1, 2});
  const Dims filter = {1 + pick(std::min<int64_t>(shape[1], 3)), 1 + pick(std::min<int64_t>(shape[2], 3)), shape[3],
                       is_depthwise ? 1 + pick(2) : one_of<int64_t>({1, 3, 8, 20})};
  for (const int axis : {1, 2}) shape[axis] = ceil_div(shape[axis] - (is_same ? 0 : filter[axis - 1] - 1), stride);
  shape[3] = is_depthwise ? shape[3] * filter[3] : filter[3];
  const Attrs attrs = {{"strides", Dims{1, stride, stride, 1}}, {"padding", is_same ? "SAME" : "VALID"}};
  return {g_.op(is_depthwise ? "DepthwiseConv2dNative" : "Conv2D", {image, parameter(filter)}, attrs), shape};
}

RandomGraph::Known RandomGraph::pad(const Known& x) {
  Dims shape = x.shape;
  Dims amounts;
  for (int64_t& size : shape) {
    const Dims sides = {pick(2), pick(2)};
    amounts.append(sides);
    size += sides[0] + sides[1];
  }
  return {g_.op("Pad", {x.value, g_.constant(Tensor::from_ints(amounts).reshaped({shape.size(), 2}))}), shape};
}

RandomGraph::Known RandomGraph::transpose(const Known& x) {
  Dims order = Dims::filled(x.shape.size(), 0);
  std::iota(order.begin(), order.end(), 0);
  for (int axis = 1; axis < order.size(); ++axis) std::swap(order[axis], order[pick(axis + 1)]);
  Dims shape;
  for (const int64_t axis : order) shape.push_back(x.shape[axis]);
  return {g_.op("Transpose", {x.value, g_.ints(order)}), shape};
}

RandomGraph::Known RandomGraph::broadcast(const Known& x) {
  const auto [value, sizes] = with_rank(x, static_cast<int>(1 + pick(3)));
  const Dims copies = {1 + pick(3)};
  const Value target = g_.concat({g_.ints(copies), g_.shape_of(value)});
  return {g_.op("BroadcastTo", {value, target}), Dims(copies).append(sizes)};
}

RandomGraph::Known RandomGraph::gather(const Known& x) {
  Dims shape = x.shape;
  const int64_t axis = pick(2) == 0 ? 0 : pick(shape.size());
  const int64_t limit = std::exchange(shape[axis], 1 + pick(12));
  return {g_.op("GatherV2", {x.value, indices(shape[axis], limit), g_.scalar_int(axis)}), shape};
}

RandomGraph::Known RandomGraph::segment_sum(const Known& x) {
  auto [rows, shape] = pick(3) == 0 ? x : gather(x);
  const int64_t count = std::exchange(shape[0], 1 + pick(5));
  return {g_.op("UnsortedSegmentSum", {rows, indices(count, shape[0]), g_.scalar_int(shape[0])}), shape};
}

RandomGraph::Known RandomGraph::reduce(const Known& x) {
  Dims shape = x.shape;
  const int64_t axis = pick(shape.size());
  shape[axis] = 1;
  return {g_.op(one_of({"Sum", "Mean", "Max"}), {x.value, g_.ints({axis})}, {{"keep_dims", true}}), shape};
}

RandomGraph::Known RandomGraph::normalise(const Known& x) {
  if (pick(3) == 0) return {g_.op("Softmax", {x.value}), x.shape};
  const auto [image, shape] = with_rank(x, 4);
  const Dims channels = {shape[3]};
  const Values inputs = {image, parameter(channels), parameter(channels), parameter(channels),
                         g_.op("Abs", {parameter(channels)})};
  return {g_.op("FusedBatchNormV3", inputs, {{"is_training", false}}), shape};
}

// Uses a variable's value from before an update and from after it.
RandomGraph::Known RandomGraph::update(const Known& x) {
  const Value handle = g_.variable(random_.tensor(kFloat, x.shape));
  const Value before = g_.read(handle);
  Node* write = g_.node(one_of({"AssignVariableOp", "AssignAddVariableOp"}), {handle, x.value}, {}, {before.node});
  const Value after = g_.wrap({g_.node("ReadVariableOp", {handle}, {{"dtype", kFloat}}, {write}), 0});
  updates_.push_back(write);
  fetches_.push_back(after);
  return {g_.op("Sub", {g_.op("Mul", {before, x.value}), after}), x.shape};
}

RandomGraph::Known RandomGraph::call(const Known& x) {
  const Values arguments = {x.value, operand_for(x.shape)};
  const auto body = [](Scope& scope, const Values& v) { return Values{scope.op("Sigmoid", {v[0] * v[1]}) * v[0]}; };
  const FunctionRef function = define_function(g_.graph().library(), "gate", parameters_like(arguments), body);
  return {call_function(g_, function, arguments)[0], x.shape};
}

RandomGraph::Known RandomGraph::branch(const Known& x) {
  const Values arguments = {x.value, operand_for(x.shape)};
  const auto then_body = [](Scope& scope, const Values& v) { return Values{scope.op("Relu", {v[0] + v[1]})}; };
  const auto else_body = [](Scope& scope, const Values& v) { return Values{scope.op("Tanh", {v[0] * v[1]})}; };
  const Value is_taken = condition();
  if (pick(2) == 0) {
    const Values first = g_.op_outputs("Switch", {arguments[0], is_taken});
    const Values second = g_.op_outputs("Switch", {arguments[1], is_taken});
    const Values results = {else_body(g_, {first[0], second[0]})[0], then_body(g_, {first[1], second[1]})[0]};
    return {g_.op("Merge", results), x.shape};
  }
  FunctionLibrary& library = g_.graph().library();
  const Attrs attrs = {{"then_branch", define_function(library, "then", parameters_like(arguments), then_body)},
                       {"else_branch", define_function(library, "else", parameters_like(arguments), else_body)},
                       {"Tout", std::vector{kFloat}}};
  return {g_.op("StatelessIf", {is_taken, arguments[0], arguments[1]}, attrs), x.shape};
}

RandomGraph::Known RandomGraph::loop(const Known& x) {
  const Values state = {x.value, operand_for(x.shape), fed(DType::kInt32, {}, 0, 4)};
  const auto test = [](Scope& scope, const Values& v) {
    return Values{scope.op("Greater", {v[2], scope.scalar_int(0)})};
  };
  const auto body = [](Scope& scope, const Values& v) {
    return Values{scope.op("Tanh", {v[0] * v[1] + 0.5}), v[1], v[2] - 1};
  };
  FunctionLibrary& library = g_.graph().library();
  const Attrs attrs = {{"cond", define_function(library, "test", parameters_like(state), test)},
                       {"body", define_function(library, "body", parameters_like(state), body)}};
  return {g_.op("StatelessWhile", state, attrs), x.shape};
}

}  // namespace runnel::test
