// Tensors of one repeated value.
#include "backend/kernel_table.h"
#include "base/tensor.h"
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

struct Fill {
  void operator()(KernelContext& context) const {
    const TensorView dims = context.input(0);
    const TensorView value = context.input(1);
    require(dims.rank() <= 1, "dims must be a vector, but has shape ", dims.shape());
    require(value.rank() <= 1 && value.size() == 1, "value must be a scalar, but has shape ", value.shape());
    const RnTensor scalar{const_cast<void*>(value.raw()), nullptr, 1, 0, static_cast<int32_t>(value.dtype())};
    const MutableTensorView output = context.allocate_output(0, dims.to_ints());
    with_word(value.byte_size(),
              [&]<class Word>() { map<Word>(context, Same(), kUnguarded, output, TensorView(&scalar)); });
  }
};

struct ZerosLike {
  void operator()(KernelContext& context) const {
    const MutableTensorView output = context.allocate_output(0, context.input(0).shape());
    card_of(context).fill_bytes(output.raw(), 0, output.byte_size());
  }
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
  table.add_untyped<Fill>("Fill").types(kPlainTypes).host_inputs({0});
  table.add_untyped<ZerosLike>("ZerosLike").types(kPlainTypes).in_place({0});
  table.add_untyped<OnesLike>("OnesLike").types(NumericTypes::kSet | DType::kBool).in_place({0});
}

}  // namespace runnel::cuda
