/* The part of TensorFlow's experimental eager API that programs use. */
#ifndef TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Makes an op as good as a new one of that name. The device may be null. */
TF_CAPI_EXPORT void TFE_OpReset(TFE_Op* op_to_reset, const char* op_or_function_name, const char* raw_device_name,
                                TF_Status* status);

/* Sets an attribute of any kind from an encoded AttrValue. It changes the op, despite the const. */
TF_CAPI_EXPORT void TFE_OpSetAttrValueProto(const TFE_Op* op, const char* attr_name, const void* proto,
                                            size_t proto_len, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
