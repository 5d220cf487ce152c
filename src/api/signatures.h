// A model's signatures as the structs of runnel.h.
#pragma once

#include <span>
#include <vector>

#include "formats/saved_model.h"
#include "graph/graph.h"
#include "runnel/runnel.h"

namespace runnel::api {

class SignatureTable {
 public:
  // Points into `signatures`, which must outlive it.
  SignatureTable(std::span<const Signature> signatures, Graph& graph);

  std::span<const RN_Signature> rows() const { return rows_; }

 private:
  std::vector<std::vector<RN_TensorInfo>> tensors_;
  std::vector<RN_Signature> rows_;
};

// The other way, for saving.
Signature signature_from(const RN_Signature& signature, Graph& graph);

}  // namespace runnel::api
