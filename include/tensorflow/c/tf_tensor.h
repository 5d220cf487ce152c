/* Dense row-major arrays in host memory. */
#ifndef TENSORFLOW_C_TF_TENSOR_H_
#define TENSORFLOW_C_TF_TENSOR_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Declared for source compatibility; no function here takes it. */
typedef struct TF_AllocatorAttributes {
  size_t struct_size;
  TF_Bool on_host;
} TF_AllocatorAttributes;
#define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE TF_OFFSET_OF_END(TF_AllocatorAttributes, on_host)

/* The elements of a TF_STRING tensor are TF_TString structs. Those of a resource or variant tensor are private, and
 * only the library can make one. Many threads may read or feed one tensor at once. */
typedef struct TF_Tensor TF_Tensor;

/* Wraps `data`. The deallocator, which may be null, is called exactly once: when the last user of the memory is gone,
 * or before this returns if the call fails or if numeric data had to be copied because it was not aligned to
 * TF_TensorDefaultAlignment. Returns null for an invalid type or shape, or if `len` is too small. */
TF_CAPI_EXPORT TF_Tensor* TF_NewTensor(TF_DataType dtype, const int64_t* dims, int num_dims, void* data, size_t len,
                                       void (*deallocator)(void* data, size_t len, void* arg), void* deallocator_arg);
/* The same with `len` bytes of the library's memory. Numbers are uninitialised. Strings start empty; free the
 * text that you give them with TF_StringDealloc. Strings in the tensors that a run returns are freed with the tensor.
 */
TF_CAPI_EXPORT TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims, int num_dims, size_t len);
TF_CAPI_EXPORT void TF_DeleteTensor(TF_Tensor* tensor);
/* Returns `tensor` if the library allocated its memory and nothing else shares it, and null otherwise. */
TF_CAPI_EXPORT TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor);

TF_CAPI_EXPORT TF_DataType TF_TensorType(const TF_Tensor* tensor);
TF_CAPI_EXPORT int TF_NumDims(const TF_Tensor* tensor);
/* -1 if there is no such dimension. */
TF_CAPI_EXPORT int64_t TF_Dim(const TF_Tensor* tensor, int dim_index);
TF_CAPI_EXPORT int64_t TF_TensorElementCount(const TF_Tensor* tensor);
TF_CAPI_EXPORT size_t TF_TensorByteSize(const TF_Tensor* tensor);
/* Writable. No constant or variable ever shares this memory. */
TF_CAPI_EXPORT void* TF_TensorData(const TF_Tensor* tensor);

TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);
TF_CAPI_EXPORT bool TF_TensorIsAligned(const TF_Tensor* tensor);

/* Does nothing if the new shape is invalid or needs more memory than the tensor has. */
TF_CAPI_EXPORT void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int num_dims);
/* Makes `to` a view of the bytes of `from` with another numeric type and shape, of the same total size. */
TF_CAPI_EXPORT void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to,
                                         const int64_t* new_dims, int num_new_dims, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
