// A pointwise program as one kernel computes it: all that its code depends on, apart from the sizes, which it does not.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/common/pointwise_schedule.h"
#include "kernels/cuda/compiled/program_arguments.h"

namespace runnel::cuda {

// What one thread takes. In a row, its pieces lie a warp's width apart, as the lanes of numerics/reduction_order.h do.
struct ThreadShare {
  int pack = 1;  // neighbouring elements in a piece
  int pieces = 1;
  // The rest is for rows.
  int whole_pieces = 0;  // the first ones, which lie within every row
  int row_threads = 1;   // of one warp
  int row_warps = 1;
  bool splits_packs = false;  // of attention's scores, where other tensors lack them or a row ends within one
};

class ProgramForm {
 public:
  // A given term, as some stages see it.
  struct Read {
    int term;
    int padding;
    bool is_dense = false;
    bool varies = false;  // within a piece
    uint32_t axes = 0;    // a bit for each along which it moves
  };

  // Nothing if the program needs what compiled code lacks. It must outlive the form.
  static std::optional<ProgramForm> of(const ShapedProgram& program);

  const ShapedProgram& program() const { return *program_; }
  const std::vector<Read>& reads() const { return reads_; }
  int read_of(const Term::Operand& operand) const;
  bool has_rows() const { return has_rows_; }
  int rank() const { return rank_; }
  int64_t size() const { return size_; }
  int64_t count() const { return arguments_.count; }
  int64_t length() const { return arguments_.length; }

  // If it maps each element of one 16-bit tensor to a 16-bit result, with the help of scalars alone: that read.
  std::optional<int> only_half_read() const { return only_half_read_; }
  // For each element, roughly.
  int instructions() const { return instructions_; }

  // Whether every tensor can be taken in packs of so many elements.
  bool comes_in_packs(int pack, const TermAddresses& addresses) const;
  ProgramArguments arguments(const TermAddresses& addresses) const;
  // The same for just those forms and shares that have the same code.
  std::string key(const ThreadShare& share) const;

 private:
  explicit ProgramForm(const ShapedProgram& program) : program_(&program) {}

  bool find_reads(Dims& frame);
  void lay_out(const Dims& frame);
  void describe();
  std::optional<int> find_only_half_read() const;

  const ShapedProgram* program_;
  std::vector<Read> reads_;
  bool has_rows_ = false;
  std::optional<int> only_half_read_;
  int instructions_ = 0;
  int rank_ = 0;
  int64_t size_ = 0;  // of its largest term
  ProgramArguments arguments_{};
  std::string description_;
};

// Its name in functions.ptx.cu, or empty if a stage needs none from there.
std::string function_of(const ShapedProgram& program, const Term& term);

}  // namespace runnel::cuda
