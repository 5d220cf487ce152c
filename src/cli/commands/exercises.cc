#include "cli/commands/exercises.h"

#include "cli/data/random_tensor.h"
#include "cli/model/graph_walk.h"
#include "cli/model/session_settings.h"
#include "cli/support/digest.h"

namespace runnel::cli {
namespace {

// Recorded from Runnel. Only a deliberate change to an order or a formula (docs/determinism.md) may change them.
constexpr uint64_t kSegmentDigest = 0x8f01d443e9e537fb;
constexpr uint64_t kPoolingDigest = 0xe1ac5b047ab87b0a;
constexpr uint64_t kTrainingDigest = 0x64da6ea91cb0b4ed;

uint64_t digest(const std::vector<Tensor>& tensors) {
  Digest digest;
  for (const Tensor& tensor : tensors) digest.add(tensor.bytes());
  return digest.value();
}

// In [-0.5, 0.5), so that sums cancel and their order shows.
Tensor noise(const Shape& shape, std::string_view name) {
  const Tensor tensor = random_tensor(TF_FLOAT, shape, 0, name);
  for (float& value : tensor.values<float>()) value -= 0.5F;
  return tensor;
}

Tensor ids_below(int limit, int64_t count) {
  const Tensor bytes = random_tensor(TF_UINT8, {count}, 0, "ids");
  std::vector<int32_t> ids;
  for (const uint8_t byte : bytes.values<uint8_t>()) ids.push_back(byte % limit);
  return Tensor::of<int32_t>({count}, ids);
}

template <class Part>
Tensor complex_scalar(Part real, Part imaginary) {
  const Tensor tensor = Tensor::zeros(sizeof(Part) == sizeof(float) ? TF_COMPLEX64 : TF_COMPLEX128, {});
  const Part parts[] = {real, imaginary};
  std::memcpy(tensor.bytes().data(), parts, sizeof parts);
  return tensor;
}

class Builder : public Scope {
 public:
  explicit Builder(const std::string& name, const Graph& graph = {}) : Scope(graph), exercise_{name, graph} {}

  const Graph& graph() const { return exercise_.graph; }
  void allow_host() { exercise_.may_use_host = true; }

  Operation input(const Tensor& value) {
    const Operation fed = placeholder(value.dtype(), value.shape());
    exercise_.feeds.emplace(fed.name(), value);
    return fed;
  }
  template <class T>
  Operation scalar(T value) const {
    return constant(Tensor::scalar(value));
  }

  // Its initial assignment becomes the next step.
  Operation variable(Operation initial, const Shape& shape) {
    const Operation handle = op("VarHandleOp", {},
                                {{"dtype", TF_OperationOutputType(initial)},
                                 Attr::shape("shape", shape),
                                 {"shared_name", unique_name("variable")}});
    step(op("AssignVariableOp", {handle, initial}));
    return handle;
  }
  Operation read(Operation handle, TF_DataType dtype = TF_FLOAT) const {
    return op("ReadVariableOp", {handle}, {{"dtype", dtype}});
  }

  void step(Operation target) { exercise_.steps.emplace_back(target.name()); }
  void result(TF_Output output) { exercise_.results.push_back(tensor_name(output)); }
  Exercise expect(uint64_t expected_digest) {
    exercise_.expected_digest = expected_digest;
    return exercise_;
  }

 private:
  Exercise exercise_;
};

// Large enough to be shared among threads, with many rows in each segment.
Exercise segment_sums() {
  constexpr int kRows = 1 << 16;
  constexpr int kSegments = 37;
  Builder b("segment-sums");
  // A third fills every bit of a value, so that the sums must round.
  const Operation rows = b.op("RealDiv", {b.input(noise({kRows, 8}, "rows")), b.scalar(3.0F)});
  b.result(b.op("UnsortedSegmentSum", {rows, b.input(ids_below(kSegments, kRows)), b.scalar(kSegments)}));
  return b.expect(kSegmentDigest);
}

Exercise complex_variables() {
  Builder b("complex-variables");
  const auto add_to_variable = [&](const Tensor& initial, const Tensor& addend) {
    const Operation variable = b.variable(b.input(initial), {});
    b.step(b.op("AssignAddVariableOp", {variable, b.input(addend)}));
    b.result(b.read(variable, initial.dtype()));
  };
  add_to_variable(complex_scalar<float>(1, 2), complex_scalar<float>(10, -20));
  add_to_variable(complex_scalar<double>(3, 4), complex_scalar<double>(-30, 40));
  return b.expect(digest({complex_scalar<float>(11, -18), complex_scalar<double>(-27, 44)}));
}

// One variable is assigned from another and then updated, which must leave the other as it was.
Exercise copy_on_write() {
  Builder b("copy-on-write");
  const Tensor initial = Tensor::of<float>({3}, {1, 2, 3});
  const Operation original = b.variable(b.input(initial), {3});
  const Operation copy = b.variable(b.read(original), {3});
  b.step(b.op("AssignAddVariableOp", {copy, b.input(Tensor::of<float>({3}, {10, 20, 30}))}));
  b.result(b.read(original));
  b.result(b.read(copy));
  return b.expect(digest({initial, Tensor::of<float>({3}, {11, 22, 33})}));
}

// The windows overlap, and the input is a temporary that the gradient reads last, so its buffer invites reuse.
Exercise pooling_gradient() {
  Builder b("pooling-gradient");
  const Shape shape = {4, 32, 32, 8};
  const std::vector<Attr> window = {{"ksize", {1, 3, 3, 1}}, {"strides", {1, 1, 1, 1}}, {"padding", "SAME"}};
  const Operation image = b.op("Neg", {b.input(noise(shape, "image"))});
  const Operation pooled = b.op("MaxPool", {image}, window);
  b.result(b.op("MaxPoolGrad", {image, pooled, b.input(noise(shape, "gradient"))}, window));
  return b.expect(kPoolingDigest);
}

// Two calls add gradients to a graph in which their usual prefix is taken already.
Exercise gradient_naming() {
  Builder b("gradient-naming");
  b.allow_host();
  const Operation x = b.input(Tensor::scalar(3.0F));
  const Operation y = b.input(Tensor::scalar(7.0F));
  const Operation product = b.op("Mul", {x, y}, {}, "gradients/OnesLike");
  for (const Operation& factor : {x, y}) b.result(b.graph().add_gradients({product}, {factor})[0]);
  return b.expect(digest({Tensor::scalar(7.0F), Tensor::scalar(3.0F)}));
}

// A convolutional classifier learns one batch by heart.
Exercise training() {
  constexpr int kBatch = 32;
  constexpr int kClasses = 10;
  constexpr int kFeatures = 8 * 8 * 16;
  constexpr int kSteps = 20;
  Builder b("training");
  b.allow_host();
  const auto weights = [&](const Shape& shape, const char* name) {
    return b.variable(b.input(noise(shape, name)), shape);
  };
  const Operation filter = weights({3, 3, 3, 16}, "filter");
  const Operation dense = weights({kFeatures, kClasses}, "dense");

  Operation x = b.op("Conv2D", {b.input(noise({kBatch, 16, 16, 3}, "images")), b.read(filter)},
                     {{"strides", {1, 1, 1, 1}}, {"padding", "SAME"}});
  x = b.op("MaxPool", {b.op("Tanh", {x})}, {{"ksize", {1, 3, 3, 1}}, {"strides", {1, 2, 2, 1}}, {"padding", "SAME"}});
  x = b.op("Reshape", {x, b.constant(Tensor::of<int32_t>({2}, {kBatch, kFeatures}))});
  x = b.op("MatMul", {x, b.read(dense)});
  x = b.op("SparseSoftmaxCrossEntropyWithLogits", {x, b.input(ids_below(kClasses, kBatch))});
  const Operation loss = b.op("Mean", {x, b.scalar(0)});

  const std::vector<TF_Output> variables = {filter, dense};
  const std::vector<TF_Output> gradients = b.graph().add_gradients({loss}, variables);
  std::vector<Input> updates;
  for (size_t i = 0; i < variables.size(); ++i) {
    updates.push_back(
        Input::after(b.op("ResourceApplyGradientDescent", {variables[i], b.scalar(0.01F), gradients[i]})));
  }
  const Operation train = b.op("NoOp", updates);
  for (int i = 0; i < kSteps; ++i) b.step(train);
  for (const Operation& output : {loss, b.read(filter), b.read(dense)}) b.result(output);
  return b.expect(kTrainingDigest);
}

Graph copy_to_device(const Graph& source, const std::string& device) {
  const auto contents = detail::own(TF_NewBuffer(), TF_DeleteBuffer);
  detail::checked(TF_GraphToGraphDef, source.get(), contents.get());
  const auto options = detail::own(TF_NewImportGraphDefOptions(), TF_DeleteImportGraphDefOptions);
  TF_ImportGraphDefOptionsSetDefaultDevice(options.get(), device.c_str());
  Graph copy;
  detail::checked(TF_GraphImportGraphDef, copy.get(), contents.get(), options.get());
  return copy;
}

}  // namespace

std::vector<Exercise> make_exercises() {
  return {segment_sums(), complex_variables(), copy_on_write(), pooling_gradient(), gradient_naming(), training()};
}

uint64_t run_exercise(const Exercise& exercise, const std::string& device, int threads) {
  const Graph graph = copy_to_device(exercise.graph, device);
  const auto options = SessionSettings{.threads = threads, .places_softly = exercise.may_use_host}.session_options("");
  const Session session(detail::checked(TF_NewSession, graph.get(), options.get()));

  std::vector<Feed> feeds;
  for (const auto& [name, value] : exercise.feeds) feeds.push_back({graph.output(name), value});
  for (const std::string& step : exercise.steps) session.run(feeds, {}, {graph.operation(step)});
  std::vector<TF_Output> fetches;
  for (const std::string& name : exercise.results) fetches.push_back(graph.output(name));
  return digest(session.run(feeds, fetches));
}

}  // namespace runnel::cli
