/* Runs any SavedModel with numeric inputs once, from C: infer MODEL_DIRECTORY [SIGNATURE]
 *
 * Only the look-up of the signature is Runnel's own; the rest is the TensorFlow C API. */
#include <runnel/runnel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api.h>

enum { kMaxTensors = 64, kMaxRank = 16, kMaxPrinted = 10 };

/* A stand-in for real data: open sizes are 1, floats count up from 0 to 1, and other numbers are 0. Null on failure. */
static TF_Tensor* make_input(const RN_TensorInfo* info) {
  int64_t dims[kMaxRank];
  size_t count = 1;
  if (info->num_dims < 0 || info->num_dims > kMaxRank || TF_DataTypeSize(info->dtype) == 0) return NULL;
  for (int axis = 0; axis < info->num_dims; ++axis) {
    dims[axis] = info->dims[axis] < 0 ? 1 : info->dims[axis];
    count *= (size_t)dims[axis];
  }
  TF_Tensor* tensor = TF_AllocateTensor(info->dtype, dims, info->num_dims, count * TF_DataTypeSize(info->dtype));
  if (!tensor) return NULL;
  memset(TF_TensorData(tensor), 0, TF_TensorByteSize(tensor));
  if (info->dtype == TF_FLOAT) {
    float* values = TF_TensorData(tensor);
    for (size_t i = 0; i < count; ++i) values[i] = (float)i / (float)count;
  }
  return tensor;
}

static void print_shape(const char* role, const RN_TensorInfo* info, const TF_Tensor* tensor) {
  printf("%s %s (tensor %s), shape [", role, info->key, info->name);
  for (int axis = 0; axis < TF_NumDims(tensor); ++axis)
    printf(axis ? ",%lld" : "%lld", (long long)TF_Dim(tensor, axis));
  puts("]");
}

static void print_values(const TF_Tensor* tensor) {
  const void* data = TF_TensorData(tensor);
  const int64_t count = TF_TensorElementCount(tensor);
  for (int64_t i = 0; i < count && i < kMaxPrinted; ++i) {
    if (TF_TensorType(tensor) == TF_FLOAT) printf("  %g", ((const float*)data)[i]);
    if (TF_TensorType(tensor) == TF_INT32) printf("  %d", (int)((const int32_t*)data)[i]);
    if (TF_TensorType(tensor) == TF_INT64) printf("  %lld", (long long)((const int64_t*)data)[i]);
  }
  puts(count > kMaxPrinted ? "  ..." : "");
}

static void run_signature(TF_Session* session, const RN_Signature* signature, TF_Status* status) {
  TF_Output feeds[kMaxTensors];
  TF_Output fetches[kMaxTensors];
  TF_Tensor* inputs[kMaxTensors] = {NULL};
  TF_Tensor* outputs[kMaxTensors] = {NULL};
  if (signature->num_inputs > kMaxTensors || signature->num_outputs > kMaxTensors) {
    TF_SetStatus(status, TF_UNIMPLEMENTED, "the signature has more tensors than this example handles");
    return;
  }

  for (int i = 0; i < signature->num_inputs; ++i) {
    feeds[i] = signature->inputs[i].output;
    inputs[i] = make_input(&signature->inputs[i]);
    if (inputs[i]) {
      print_shape("input", &signature->inputs[i], inputs[i]);
    } else {
      TF_SetStatus(status, TF_UNIMPLEMENTED, "this example makes only numeric inputs of a known rank");
    }
  }
  for (int i = 0; i < signature->num_outputs; ++i) fetches[i] = signature->outputs[i].output;

  if (TF_GetCode(status) == TF_OK) {
    TF_SessionRun(session, NULL, feeds, inputs, signature->num_inputs, fetches, outputs, signature->num_outputs, NULL,
                  0, NULL, status);
  }
  for (int i = 0; i < signature->num_outputs && TF_GetCode(status) == TF_OK; ++i) {
    print_shape("output", &signature->outputs[i], outputs[i]);
    print_values(outputs[i]);
  }

  for (int i = 0; i < signature->num_inputs; ++i) TF_DeleteTensor(inputs[i]);
  for (int i = 0; i < signature->num_outputs; ++i) TF_DeleteTensor(outputs[i]);
}

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3) {
    fputs("usage: infer MODEL_DIRECTORY [SIGNATURE]\n", stderr);
    return 2;
  }
  const char* tag = "serve";
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();

  TF_Session* session = TF_LoadSessionFromSavedModel(options, NULL, argv[1], &tag, 1, graph, NULL, status);
  if (session) {
    const RN_Signature* signature = RN_SessionSignature(session, argc > 2 ? argv[2] : "serving_default", status);
    if (signature) run_signature(session, signature, status);
  }
  const int failed = TF_GetCode(status) != TF_OK;
  if (failed) fprintf(stderr, "infer: %s\n", TF_Message(status));

  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
