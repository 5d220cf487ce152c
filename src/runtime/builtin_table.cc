#include "runtime/builtin_table.h"

#include "runtime/kernel_operation.h"
#include "runtime/run_state.h"

namespace runnel {

#define RUNNEL_FAMILY(family) void register_##family##_builtins(BuiltinTable& table);
#include "runtime/builtins/families.def"
#undef RUNNEL_FAMILY

namespace {

class FunctionOperation final : public Operation {
 public:
  explicit FunctionOperation(void (*function)(OpCall&)) : function_(function) {}
  void run(OpCall& call) const override { function_(call); }

 private:
  void (*function_)(OpCall&);
};

class WithHostInputs final : public Operation {
 public:
  WithHostInputs(std::unique_ptr<Operation> inner, uint64_t exempt) : inner_(std::move(inner)), exempt_(exempt) {}

  void run(OpCall& call) const override {
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (!mask_has(exempt_, i)) call.run.bring(call.inputs[i], nullptr);
    }
    inner_->run(call);
  }

 private:
  std::unique_ptr<Operation> inner_;
  uint64_t exempt_;
};

}  // namespace

std::unique_ptr<Operation> BuiltinRow::make(const OpSetup& setup) const {
  return std::make_unique<WithHostInputs>(create(*this, setup), any_device_inputs);
}

BuiltinRow& BuiltinRow::any_device(std::initializer_list<int> inputs) {
  for (const int input : inputs) any_device_inputs |= uint64_t{1} << input;
  return *this;
}

BuiltinRow& BuiltinRow::all_on_any_device() {
  any_device_inputs = ~uint64_t{0};
  return *this;
}

BuiltinRow& BuiltinRow::only_for(DType dtype) {
  only_dtype = dtype;
  return *this;
}

BuiltinRow& BuiltinTable::add(std::string_view op, void (*function)(OpCall& call)) {
  BuiltinRow& row = rows_[op];
  row.function = function;
  row.create = [](const BuiltinRow& self, const OpSetup& /*setup*/) -> std::unique_ptr<Operation> {
    return std::make_unique<FunctionOperation>(self.function);
  };
  return row;
}

const BuiltinRow* BuiltinTable::find(std::string_view op, const Attrs& attrs) const {
  const auto found = rows_.find(op);
  if (found == rows_.end()) return nullptr;
  const BuiltinRow& row = found->second;
  return row.only_dtype == DType::kInvalid || row.only_dtype == attrs.get_type("T") ? &row : nullptr;
}

const BuiltinTable& builtin_table() {
  static const BuiltinTable* const instance = [] {
    BuiltinTable table;
#define RUNNEL_FAMILY(family) register_##family##_builtins(table);
#include "runtime/builtins/families.def"
#undef RUNNEL_FAMILY
    return new BuiltinTable(std::move(table));
  }();
  return *instance;
}

}  // namespace runnel
