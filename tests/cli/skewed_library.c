/* Stands in for another libtensorflow. It leaves all the work to Runnel, but adds the number in SKEW to the first
 * element of the first output, or dies if SKEW is "die". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options, const TF_Output* inputs,
                   TF_Tensor* const* input_values, int ninputs, const TF_Output* outputs, TF_Tensor** output_values,
                   int noutputs, const TF_Operation* const* targets, int ntargets, TF_Buffer* run_metadata,
                   TF_Status* status) {
  __typeof__(&TF_SessionRun) run = dlsym(dlopen("libtensorflow.so.2", RTLD_LAZY | RTLD_NOLOAD), "TF_SessionRun");
  run(session, run_options, inputs, input_values, ninputs, outputs, output_values, noutputs, targets, ntargets,
      run_metadata, status);
  const char* skew = getenv("SKEW");
  if (!skew) return;
  if (strcmp(skew, "die") == 0) {
    fputs("last words\n", stderr);
    raise(SIGKILL);
  }
  *(float*)TF_TensorData(output_values[0]) += strtof(skew, NULL);
}
