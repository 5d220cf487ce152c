// Runs every op, dtype and device that a plug-in declares. Inputs are found by a seeded search over small tensors, so
// each kernel also meets many malformed ones, which it must refuse with a status.
#include "fixes/kernel_table/samples.h"
#include "graph/defs.h"
#include "graph/graph.h"
#include "graph/op_registry.h"
#include "graph/signature.h"
#include "ops/builtin_ops.h"
#include "runtime/plugins.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

constexpr int kMaxAttempts = 20000;

AttrValue plausible_value(const OpDef& def, const AttrDef& attr, DType dtype) {
  const int64_t least = attr.minimum.value_or(0);
  if (attr.type == "type") {
    if (!attr.allowed_values) return DType::kFloat;
    for (const DType preferred : {dtype, DType::kFloat, DType::kInt32}) {
      for (const DType allowed : attr.allowed_values->as_types()) {
        if (allowed == preferred) return allowed;
      }
    }
    return attr.allowed_values->as_types()[0];
  }
  if (attr.type == "string") return attr.allowed_values ? attr.allowed_values->as_strings()[0] : "a";
  if (attr.type == "int") return least > 1 ? least : 1;
  if (attr.type == "shape") return PartialShape();
  if (attr.type == "bool") return false;
  if (attr.type == "float") return 1.0F;
  if (attr.type == "list(int)") return Dims::filled(def.name.find("3D") == std::string::npos ? 4 : 5, 1);
  if (attr.type == "list(type)") return std::vector<DType>(least, DType::kFloat);
  return AttrValue::empty_list();
}

// One node, whose inputs are fed. A variable is assigned its fed value first.
class Trial {
 public:
  Trial(const RnKernelRow& row, DType dtype, const OpDef& def, const std::string& device)
      : g_(device, {.intra_op_threads = 1}) {
    Attrs attrs = hinted_attrs(row.op, dtype);
    if (row.type_attr) attrs.set(row.type_attr, dtype);
    for (const AttrDef& attr : def.attrs) {
      if (!attrs.has(attr.name) && !attr.default_value) attrs.set(attr.name, plausible_value(def, attr, dtype));
    }
    if (def.find_attr("seed")) attrs.set("seed", 1);
    for (const char* name : {"Tout", "T"}) {  // the real and complex sides of an op must have one precision
      if (!def.find_attr("Tout") || !def.find_attr("T") || attrs.has(name)) continue;
      attrs.set(name, is_complex(dtype)        ? real_dtype(dtype)
                      : dtype == DType::kFloat ? DType::kComplex64
                                               : DType::kComplex128);
    }
    complete_attrs(def, attrs);
    const DType variable_dtype = def.name == "RngReadAndSkip" ? DType::kInt64 : dtype;
    std::vector<Value> inputs;
    for (const ArgType& type : argument_types(def.inputs, attrs)) inputs.push_back(add_input(type, variable_dtype));
    targets_.push_back(g_.node(row.op, inputs, attrs));
    for (int i = 0; i < targets_.back()->output_count(); ++i) fetches_.push_back(g_.wrap({targets_.back(), i}));
    for (const Value& input : inputs) {
      if (input.dtype() == DType::kResource) fetches_.push_back(g_.read(input));
    }
  }

  size_t input_count() const { return placeholders_.size(); }

  std::vector<Tensor> run(const std::vector<Sample>& samples) {
    TestGraph::Feeds feeds;
    for (const Value& input : placeholders_) feeds.emplace_back(input, samples.at(feeds.size()).as(input.dtype()));
    return g_.run(fetches_, feeds, targets_);
  }

 private:
  Value add_input(ArgType type, DType variable_dtype) {
    const bool is_handle = type.dtype == DType::kResource;
    const Value value = placeholders_.emplace_back(g_.placeholder(is_handle ? variable_dtype : type.dtype));
    if (!is_handle && !type.is_ref) return value;
    const Value variable =
        g_.op(is_handle ? "VarHandleOp" : "VariableV2", {}, {{"dtype", value.dtype()}, {"shape", PartialShape()}});
    targets_.push_back(
        g_.node(is_handle ? "AssignVariableOp" : "Assign", {variable, value}, {{"validate_shape", false}}));
    return variable;
  }

  TestGraph g_;
  std::vector<Value> placeholders_;
  std::vector<Value> fetches_;
  std::vector<Node*> targets_;
};

// `inputs` holds what worked for the op's last dtype, and is tried first.
void run_declared(const RnKernelRow& row, DType dtype, const OpDef& def, const std::string& device,
                  std::vector<Sample>& inputs) {
  Trial on_cpu(row, dtype, def, kCpu);
  Random random(1);
  for (int attempt = 0;; ++attempt) {
    if (attempt > 0 || inputs.size() != on_cpu.input_count()) inputs = random_samples(random, on_cpu.input_count());
    try {
      on_cpu.run(inputs);
      break;
    } catch (const Error& error) {
      const bool is_about_inputs = error.code() == Code::kInvalidArgument || error.code() == Code::kOutOfRange ||
                                   error.code() == Code::kUnimplemented;
      if (!is_about_inputs || attempt == kMaxAttempts) throw;
    }
  }
  EXPECT_EQ(Trial(row, dtype, def, device).run(inputs), Trial(row, dtype, def, kCpu).run(inputs))
      << cat(row.op, ' ', dtype);
}

bool schema_allows(const OpDef& def, const RnKernelRow& row, DType dtype) {
  if (!row.type_attr) return dtype == DType::kFloat;
  const AttrDef* attr = def.find_attr(row.type_attr);
  bool allowed = !attr || !attr->allowed_values;
  if (!allowed) {
    for (const DType listed : attr->allowed_values->as_types()) allowed |= listed == dtype;
  }
  return allowed && DTypeSet(row.dtypes).contains(dtype);
}

using KernelTableWalk = DeviceTest;
RUNNEL_ON_EACH_DEVICE(KernelTableWalk);

TEST_P(KernelTableWalk, EveryDeclaredOpAndDtypeRuns) {
  int combinations = 0;
  for (const RnKernelRow& row : (device() == kCpu ? cpu_plugin() : *gpu_support().plugin).rows()) {
    const OpEntry* entry = builtin_ops().find(row.op);
    if (!entry) {  // only the planner's fused ops have no schema; the optimiser's tests run those
      EXPECT_EQ(row.op[0], '_') << row.op << " has a kernel but no schema";
      continue;
    }
    std::vector<Sample> inputs = likely_samples(entry->def);
    for (int value = 1; value < kDTypeCount; ++value) {
      const auto dtype = static_cast<DType>(value);
      if (!schema_allows(entry->def, row, dtype)) continue;
      try {
        run_declared(row, dtype, entry->def, device(), inputs);
        ++combinations;
      } catch (const Error& error) {
        ADD_FAILURE() << cat(row.op, " with ", dtype, ": ", error.message());
        break;
      }
    }
  }
  EXPECT_GT(combinations, 100);
  RecordProperty("combinations", combinations);
}

TEST_P(KernelTableWalk, AnUndeclaredDtypeGetsAStatusThatListsTheDeclaredOnes) {
  TestGraph g(device());
  const Value variable = g.variable(Tensor::zeros(DType::kQint16, {}));
  Node* update = g.node("AssignAddVariableOp", {variable, g.read(variable)});
  const Code code = device() == kCpu ? Code::kNotFound : Code::kInvalidArgument;
  EXPECT_TRUE(fails_with(code, {"AssignAddVariableOp", "qint16", "float, double", "complex64", "complex128"},
                         [&] { g.execute(update); }));
}

}  // namespace
}  // namespace runnel::test
