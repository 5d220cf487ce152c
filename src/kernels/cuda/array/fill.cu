// Tensors of one repeated value.
#include "backend/kernel_table.h"
#include "base/tensor.h"
#include "kernels/common/movement.h"
#include "kernels/cuda/array/words.cuh"
#include "kernels/cuda/elementwise/map.cuh"

namespace runnel::cuda {
namespace {

struct Same {
  template <class Word>
  __device__ __forceinline__ Word operator()(Word value) const {
    return value;
  }
};

template <class Word>
struct Constant {
  Word value;

  __device__ __forceinline__ Word operator()() const { return value; }
};

struct ZerosLike {
  void operator()(KernelContext& context) const { allocate_filled(context, 0, context.input(0).shape(), kZeros); }
};

class OnesLike {
 public:
  explicit OnesLike(const KernelSetup& setup) : one_(Tensor::from_number(1, setup.dtype)) {}

  void operator()(KernelContext& context) const {
    const MutableTensorView output = context.allocate_output(0, context.input(0).shape());
    with_word(one_.byte_size(), [&]<class Word>() {
      Constant<Word> one{};
      __builtin_memcpy(&one.value, one_.raw(), sizeof(Word));
      map<Word>(context, one, kUnguarded, output);
    });
  }

 private:
  Tensor one_;
};

}  // namespace

void register_fill_kernels(KernelTable& table) {
  table.add_untyped<ZerosLike>("ZerosLike").types(kPlainTypes).in_place({0});
  table.add_untyped<OnesLike>("OnesLike").types(NumericTypes::kSet | DType::kBool).in_place({0});
}

}  // namespace runnel::cuda

namespace runnel::device {

using namespace cuda;

void fill(KernelContext& context, const void* value, const MutableTensorView& target) {
  if (value == kZeros) return card_of(context).fill_bytes(target.raw(), 0, target.byte_size());
  const RnTensor scalar{const_cast<void*>(value), nullptr, 1, 0, static_cast<int32_t>(target.dtype())};
  with_word(element_size(target.dtype()),
            [&]<class Word>() { map<Word>(context, Same(), kUnguarded, target, TensorView(&scalar)); });
}

}  // namespace runnel::device
