#include "geometry/recurrent.h"

#include "base/error.h"

namespace runnel {
namespace {

// Each tensor is a word with a letter per axis: T, B, I and H are the steps, batch, input size and cell size, J is
// I + H, and a digit is that many times H. A scalar is "-".
struct Signature {
  std::string_view op_prefix;
  std::string_view inputs;
  std::string_view outputs;
};

constexpr Signature kSignatures[] = {
    {"BlockLSTMGrad", "- TBI BH BH J4 H H H 4 TBH TBH TBH TBH TBH TBH TBH TBH TBH", "TBI BH BH J4 H H H 4"},
    {"BlockLSTM", "- TBI BH BH J4 H H H 4", "TBH TBH TBH TBH TBH TBH TBH"},
    {"LSTMBlockCellGrad", "BI BH BH J4 H H H 4 BH BH BH BH BH BH BH BH", "BH B4 H H H"},
    {"LSTMBlockCell", "BI BH BH J4 H H H 4", "BH BH BH BH BH BH BH"},
    {"GRUBlockCellGrad", "BI BH J2 JH 2 H BH BH BH BH", "BI BH BH B2"},
    {"GRUBlockCell", "BI BH J2 JH 2 H", "BH BH BH BH"},
};

const Signature& signature_of(std::string_view op) {
  for (const Signature& signature : kSignatures) {
    if (op.starts_with(signature.op_prefix)) return signature;
  }
  fail(Code::kInternal, op, " is not a recurrent op");
}

template <class Visit>
void for_each_word(std::string_view text, Visit visit) {
  for (int index = 0; !text.empty(); ++index) {
    const std::string_view word = text.substr(0, text.find(' '));
    visit(index, word == "-" ? std::string_view() : word);
    text.remove_prefix(word.size() < text.size() ? word.size() + 1 : word.size());
  }
}

int64_t* basic_size(RecurrentShape& shape, char letter) {
  if (letter == 'T') return &shape.steps;
  if (letter == 'B') return &shape.batch;
  if (letter == 'I') return &shape.input_size;
  return letter == 'H' ? &shape.cell_size : nullptr;
}

Dims dims_of(RecurrentShape& shape, std::string_view word) {
  Dims dims;
  for (const char letter : word) {
    if (const int64_t* size = basic_size(shape, letter)) {
      dims.push_back(*size);
    } else if (shape.cell_size < 0 || (letter == 'J' && shape.input_size < 0)) {
      dims.push_back(kUnknownDim);
    } else {
      dims.push_back(letter == 'J' ? checked_add(shape.input_size, shape.cell_size)
                                   : checked_multiply(letter - '0', shape.cell_size));
    }
  }
  return dims;
}

}  // namespace

RecurrentShape::RecurrentShape(std::string_view op, std::span<const PartialShape> inputs) {
  const Signature& signature = signature_of(op);
  for_each_word(signature.inputs, [&](int index, std::string_view word) {
    if (inputs[index].rank() != static_cast<int>(word.size())) return;
    for (int axis = 0; axis < inputs[index].rank(); ++axis) {
      int64_t* size = basic_size(*this, word[axis]);
      if (size && *size < 0) *size = inputs[index].dim(axis);
    }
  });
  for_each_word(signature.inputs, [&](int index, std::string_view word) {
    const PartialShape expected = dims_of(*this, word);
    require(inputs[index].is_compatible_with(expected), "input ", index, " must have shape ", expected,
            ", but has shape ", inputs[index]);
  });
  for_each_word(signature.outputs,
                [&](int /*index*/, std::string_view word) { outputs.push_back(dims_of(*this, word)); });
}

}  // namespace runnel
