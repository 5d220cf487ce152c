// Select and SelectV2, which move elements by width.
#include "backend/kernel_table.h"
#include "kernels/cuda/array/words.cuh"
#include "kernels/cuda/elementwise/operands.h"
#include "kernels/cuda/elementwise/tile.cuh"

namespace runnel::cuda {
namespace {

struct Choice {
  TileSpace space;
  TileOperand condition;
  TileOperand chosen;
  TileOperand otherwise;
};

template <class Word>
__global__ void __launch_bounds__(kTileThreads) select_words(const __grid_constant__ Choice choice, Word* output) {
  follow_earlier_kernels();
  constexpr int kSize = Tile<Word>::kSize;
  const Tile<Word> tile(choice.space);
  Word chosen[kSize];
  Word otherwise[kSize];
  uint8_t conditions[kSize];
  tile.read(choice.chosen, chosen);
  tile.read(choice.otherwise, otherwise);
  tile.read(choice.condition, conditions);
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    if (conditions[i] == 0) chosen[i] = otherwise[i];
  }
  tile.write(output, chosen);
}

struct Select {
  explicit Select(OperandForm form) : form(form) {}

  void operator()(KernelContext& context) const {
    const AlignedOperands operands(context, form);
    const MutableTensorView output = context.allocate_output(0, operands.result_shape());
    const int64_t count = output.size();
    if (count == 0) return;
    const MapLayout layout(operands.result_shape(), operands.shapes());
    with_word(element_size(output.dtype()), [&]<class Word>() {
      const auto operand = [&](int i) {
        return Tile<Word>::operand(layout, count, i, operands[i].raw(), operands[i].dtype());
      };
      const Choice choice{Tile<Word>::space(layout, count), operand(0), operand(1), operand(2)};
      launch(context, select_words<Word>, Tile<Word>::grid(count).early(), choice, output.data<Word>());
    });
  }

  OperandForm form;
};

}  // namespace

void register_select_kernels(KernelTable& table) {
  table.add_untyped<Select>("Select", OperandForm::kSelect).types(kPlainTypes).in_place({1, 2});
  table.add_untyped<Select>("SelectV2", OperandForm::kSelectV2).types(kPlainTypes).in_place({1, 2});
}

}  // namespace runnel::cuda
