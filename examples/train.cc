// Trains a small convolutional network with an embedding, twice: train WORK_DIRECTORY
//
// One run is unbroken and uses one thread. The other uses every thread, saves itself half-way and resumes from the
// files. Both end with the same bits in every variable. The result is left in WORK_DIRECTORY/model.
//
// An example is a noisy 8x8 image of a horizontal or vertical bar, and one of 16 words. Its class, of four, tells the
// bar's direction and whether the word is odd.
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <random>
#include <runnel/runnel.hpp>

namespace {

using runnel::Attr;
using runnel::Input;
using runnel::Operation;
using runnel::Scope;
using runnel::Shape;
using runnel::Tensor;

constexpr int kSide = 8;
constexpr int kWords = 16;
constexpr int kClasses = 4;
constexpr int kFilters = 4;
constexpr int kImageFeatures = kSide / 2 * kSide / 2 * kFilters;
constexpr int kWordFeatures = 4;
constexpr int kBatch = 32;
constexpr int kSteps = 200;

// The standard fixes the engine's numbers but not a distribution's, so this does its own scaling.
Tensor noise(const Shape& shape, float amplitude, std::mt19937& random) {
  const Tensor tensor = Tensor::zeros(TF_FLOAT, shape);
  for (float& value : tensor.values<float>()) value = amplitude * (static_cast<float>(random() >> 8) * 0x1p-23F - 1);
  return tensor;
}

// A function of the step alone, so a resumed run sees the data that an unbroken one does.
std::vector<runnel::Feed> batch_for_step(const runnel::Graph& graph, int step) {
  std::mt19937 random(step);
  const Tensor images = noise({kBatch, kSide, kSide, 1}, 0.3F, random);
  const Tensor words = Tensor::zeros(TF_INT32, {kBatch});
  const Tensor labels = Tensor::zeros(TF_INT32, {kBatch});
  for (int i = 0; i < kBatch; ++i) {
    const int is_vertical = static_cast<int>(random() % 2);
    const int position = static_cast<int>(random() % kSide);
    const int word = static_cast<int>(random() % kWords);
    const std::span<float> image = images.values<float>().subspan(i * kSide * kSide);
    for (int k = 0; k < kSide; ++k) image[is_vertical ? k * kSide + position : position * kSide + k] += 1;
    words.values<int32_t>()[i] = word;
    labels.values<int32_t>()[i] = 2 * is_vertical + word % 2;
  }
  return {{graph.output("image"), images}, {graph.output("word"), words}, {graph.output("label"), labels}};
}

// Builds the network, and three nodes that the rest of the program finds by name: "initialize", "train" and "state".
class NetworkBuilder {
 public:
  explicit NetworkBuilder(const runnel::Graph& graph) : graph_(graph), root_(graph) {}

  runnel::Signature build() {
    const Operation image = root_.placeholder(TF_FLOAT, {-1, kSide, kSide, 1}, "image");
    const Operation word = root_.placeholder(TF_INT32, {-1}, "word");
    const Operation label = root_.placeholder(TF_INT32, {-1}, "label");

    const Operation features = root_.op("ConcatV2", {Input::list({convolution(image), embedding(word)}), scalar(1)});
    const Operation logits =
        root_.op("MatMul", {features, read(weight(root_, "dense", {kImageFeatures + kWordFeatures, kClasses}))});
    const Operation losses = root_.op("SparseSoftmaxCrossEntropyWithLogits", {logits, label});
    add_optimizer(root_.op("Mean", {losses, scalar(0)}, {}, "loss"));

    root_.op("NoOp", initializers_, {}, "initialize");
    add_state();
    return {.inputs = {{"image", image}, {"word", word}},
            .outputs = {{"class", root_.op("ArgMax", {logits, scalar(1)}, {}, "class")},
                        {"probabilities", root_.op("Softmax", {logits})}}};
  }

 private:
  struct Weight {
    Operation value;
    Operation velocity;
  };

  template <class T>
  Operation scalar(T value) {
    return root_.constant(Tensor::scalar(value));
  }

  Operation read(Operation variable) { return root_.op("ReadVariableOp", {variable}, {{"dtype", TF_FLOAT}}); }

  Operation variable(const Scope& scope, const std::string& name, const Tensor& initial) {
    const std::string shared_name = scope.unique_name(name + "_value");
    const Operation handle = scope.op(
        "VarHandleOp", {},
        {{"dtype", initial.dtype()}, Attr::shape("shape", initial.shape()), {"shared_name", shared_name}}, name);
    initializers_.push_back(Input::after(scope.op("AssignVariableOp", {handle, scope.constant(initial)})));
    return handle;
  }

  Operation weight(const Scope& scope, const std::string& name, const Shape& shape) {
    weights_.push_back({variable(scope, name, noise(shape, 0.3F, random_)),
                        variable(scope, name + "_velocity", Tensor::zeros(TF_FLOAT, shape))});
    return weights_.back().value;
  }

  Operation convolution(Operation image) {
    const Scope scope = root_.sub("convolution");
    Operation x = scope.op("Conv2D", {image, read(weight(scope, "filter", {3, 3, 1, kFilters}))},
                           {{"strides", {1, 1, 1, 1}}, {"padding", "SAME"}});
    x = scope.op("Relu", {scope.op("BiasAdd", {x, read(weight(scope, "bias", {kFilters}))})});
    x = scope.op("MaxPool", {x}, {{"ksize", {1, 2, 2, 1}}, {"strides", {1, 2, 2, 1}}, {"padding", "VALID"}});
    return scope.op("Reshape", {x, scope.constant(Tensor::of<int32_t>({2}, {-1, kImageFeatures}))});
  }

  Operation embedding(Operation word) {
    const Scope scope = root_.sub("embedding");
    return scope.op("ResourceGather", {weight(scope, "table", {kWords, kWordFeatures}), word}, {{"dtype", TF_FLOAT}});
  }

  // Gradient descent with momentum, whose velocities are part of what a resumed run must get back.
  void add_optimizer(Operation loss) {
    std::vector<TF_Output> handles;
    for (const Weight& weight : weights_) handles.push_back(weight.value);
    const std::vector<TF_Output> gradients = graph_.add_gradients({loss}, handles);
    std::vector<Input> updates;
    for (size_t i = 0; i < weights_.size(); ++i) {
      const auto [value, velocity] = weights_[i];
      updates.push_back(Input::after(
          root_.op("ResourceApplyMomentum", {value, velocity, scalar(0.05F), gradients[i], scalar(0.9F)})));
    }
    root_.op("NoOp", updates, {}, "train");
  }

  // Every weight and velocity in one vector.
  void add_state() {
    const Operation flat = root_.constant(Tensor::of<int32_t>({1}, {-1}));
    std::vector<TF_Output> parts;
    for (const auto& [value, velocity] : weights_) {
      for (const Operation& variable : {value, velocity}) parts.push_back(root_.op("Reshape", {read(variable), flat}));
    }
    root_.op("ConcatV2", {Input::list(parts), scalar(0)}, {}, "state");
  }

  runnel::Graph graph_;
  Scope root_;
  std::mt19937 random_{1};
  std::vector<Weight> weights_;
  std::vector<Input> initializers_;
};

void train(const runnel::Graph& graph, const runnel::Session& session, int first_step, int end_step) {
  for (int step = first_step; step < end_step; ++step) {
    const Tensor loss = session.run(batch_for_step(graph, step), {graph.output("loss")}, {graph.operation("train")})[0];
    if (step % 50 == 0 || step == kSteps - 1) std::printf("  step %3d  loss %.6f\n", step, loss.values<float>()[0]);
  }
}

// FNV-1a over the bits of all the variables.
uint64_t digest(const runnel::Graph& graph, const runnel::Session& session) {
  const Tensor state = session.run({}, {graph.output("state")})[0];
  uint64_t hash = 0xcbf29ce484222325U;
  for (const std::byte byte : state.bytes()) hash = (hash ^ std::to_integer<uint64_t>(byte)) * 0x100000001b3U;
  std::printf("  digest %016" PRIx64 "\n", hash);
  return hash;
}

// On a batch that training never saw.
int count_correct(const runnel::Model& model) {
  const std::vector<runnel::Feed> batch = batch_for_step(model.graph(), kSteps);
  const Tensor classes = model.run({{"image", batch[0].value}, {"word", batch[1].value}}).at("class");
  int correct = 0;
  for (int i = 0; i < kBatch; ++i) correct += classes.values<int64_t>()[i] == batch[2].value.values<int32_t>()[i];
  return correct;
}

bool run_example(const std::filesystem::path& work) {
  std::filesystem::create_directories(work);
  const runnel::Graph graph;
  const runnel::Signature signature = NetworkBuilder(graph).build();

  std::puts("An unbroken run on one thread:");
  const runnel::Session unbroken(graph, 1);
  unbroken.run({}, {}, {graph.operation("initialize")});
  train(graph, unbroken, 0, kSteps);
  const uint64_t expected = digest(graph, unbroken);

  std::puts("A run on all threads that saves and resumes:");
  const runnel::Session first_half(graph);
  first_half.run({}, {}, {graph.operation("initialize")});
  train(graph, first_half, 0, kSteps / 2);
  first_half.save(work / "halfway", {signature});
  std::printf("  saved to %s, and loaded again\n", (work / "halfway").c_str());
  const runnel::Model resumed(work / "halfway");
  train(resumed.graph(), resumed.session(), kSteps / 2, kSteps);
  const bool is_same = digest(resumed.graph(), resumed.session()) == expected;
  resumed.session().save(work / "model");

  const int correct = count_correct(runnel::Model(work / "model"));
  std::printf("The digests %s. The model in %s gets %d of %d new examples right.\n", is_same ? "are equal" : "DIFFER",
              (work / "model").c_str(), correct, kBatch);
  return is_same && correct >= kBatch * 9 / 10;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: train WORK_DIRECTORY\n", stderr);
    return 2;
  }
  try {
    return run_example(argv[1]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "train: %s\n", error.what());
    return 1;
  }
}
