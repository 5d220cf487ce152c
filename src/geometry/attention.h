// The contract and the shapes of the planner's _Attention. It is attention, or on the CPU also its gradient.
//
// _Attention(two factors for each scoring..., one for each mixing..., the program's other inputs...) -> (outputs...)
//   T          the dtype of all factors, of the scores and of their weights: float or a half type
//   scoring    the equations of one or two tensors of scores, of one shape
//   mixing     that of each output, from weights and a factor
//   mixed      which of the program's outputs those weights are
//   The first inputs of the PointwiseProgram under kProgram are the scores. Each factor may have an InputWindow.
//
// It works on blocks of whole rows of scores, and every sum and stage is that of the separate ops. It declines where a
// shape stretches the scores.
#pragma once

#include <optional>

#include "geometry/einsum.h"
#include "geometry/view.h"

namespace runnel {

// Where a tensor beside the scores has its elements.
struct SideLayout {
  int64_t offset = 0;
  Dims strides;  // for each axis of the scores
  int64_t own_stride = 0;
  int64_t own_size = 1;  // of the one axis that the scores lack
};

class ScoringForm {
 public:
  struct Layout {
    Dims scores;
    SideLayout queries;
    SideLayout keys;
  };

  // Whether it sums one label, and one factor alone has the scores' last.
  static bool can_hold(const EinsumEquation& equation);

  // Fails with UNIMPLEMENTED on any other equation.
  explicit ScoringForm(const std::string& equation);

  // Whether the rows along the scores' last axis but one have the same keys.
  bool shares_keys() const;
  int key_input() const { return key_input_; }  // 0 or 1; the other has the queries
  // Nothing unless all sizes are positive, and agree or stretch from 1.
  std::optional<Layout> resolve(const View& queries, const View& keys) const;

 private:
  EinsumEquation equation_;
  int key_input_ = 0;
};

class MixingForm {
 public:
  struct Layout {
    Dims shape;  // of the output
    SideLayout factor;
    SideLayout output;
  };

  // Whether it sums one of the weights' last two labels, and the factor's own label comes last.
  static bool can_hold(const EinsumEquation& equation);

  explicit MixingForm(const std::string& equation);

  // Otherwise it sums along each row.
  bool sums_rows() const { return sums_rows_; }
  // Whether the factor lacks the other of those two labels.
  bool shares_factor() const;
  std::optional<Layout> resolve(const Dims& scores, const View& factor) const;

 private:
  EinsumEquation equation_;
  bool sums_rows_ = false;
};

}  // namespace runnel
