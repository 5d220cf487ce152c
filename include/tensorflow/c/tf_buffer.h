/* A run of bytes, usually an encoded protobuf message. */
#ifndef TENSORFLOW_C_TF_BUFFER_H_
#define TENSORFLOW_C_TF_BUFFER_H_

#include <stddef.h>

#include "tensorflow/c/c_api_macros.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A function that writes its result into a TF_Buffer wants an empty one, and sets all three fields. */
typedef struct TF_Buffer {
  const void* data;
  size_t length;
  void (*data_deallocator)(void* data, size_t length); /* null if the bytes are borrowed */
} TF_Buffer;

/* An empty buffer. */
TF_CAPI_EXPORT TF_Buffer* TF_NewBuffer(void);
/* A buffer that owns a copy of the bytes. */
TF_CAPI_EXPORT TF_Buffer* TF_NewBufferFromString(const void* proto, size_t proto_len);
/* Calls the deallocator, if there is one, and frees the struct. */
TF_CAPI_EXPORT void TF_DeleteBuffer(TF_Buffer* buffer);
/* The three fields, for languages that cannot read through the pointer. */
TF_CAPI_EXPORT TF_Buffer TF_GetBuffer(TF_Buffer* buffer);

#ifdef __cplusplus
}
#endif

#endif
