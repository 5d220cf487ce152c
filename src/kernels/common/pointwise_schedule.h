// How a device runs a PointwiseProgram on inputs of certain shapes, and the memory that this takes.
#pragma once

#include <array>
#include <bitset>
#include <memory>

#include "backend/kernel_context.h"
#include "kernels/common/shaped_program.h"

namespace runnel {

// Where the terms that are in memory lie during one call.
using TermAddresses = std::array<void*, PointwiseProgram::kMaxValues>;
using TermSet = std::bitset<PointwiseProgram::kMaxValues>;

// A term in memory, as a tensor. The shape must outlive it.
inline RnTensor tensor_at(void* data, DType dtype, const Dims& shape, int64_t size) {
  return {data, shape.data(), size, shape.size(), static_cast<int32_t>(dtype)};
}

class PointwiseSchedule {
 public:
  explicit PointwiseSchedule(ShapedProgram program) : program_(std::move(program)) {}
  PointwiseSchedule(const PointwiseSchedule&) = delete;
  PointwiseSchedule& operator=(const PointwiseSchedule&) = delete;
  virtual ~PointwiseSchedule() = default;

  const ShapedProgram& program() const { return program_; }
  // Whether output 0 may be written over this given term.
  bool may_overwrite(int term) const;

  // Makes the program's outputs the kernel's, and moves a given term aside if output 0 took its buffer too early.
  void allocate_outputs(KernelContext& context, TermAddresses& addresses) const;
  // The second half of that.
  void move_aside(KernelContext& context, TermAddresses& addresses) const;
  // For the other terms that pass through memory.
  void allocate_scratch(KernelContext& context, TermAddresses& addresses) const;
  virtual void run(KernelContext& context, const TermAddresses& addresses) const = 0;

 protected:
  // Both are for the constructor of a device's schedule.
  void pass_through_memory(int term);
  void protect_from_output(int term) { protected_.set(term); }

  ShapedProgram program_;

 private:
  std::vector<std::pair<int, int64_t>> scratch_offsets_;
  int64_t scratch_bytes_ = 0;
  TermSet protected_;
};

namespace device {
std::unique_ptr<PointwiseSchedule> schedule_pointwise(ShapedProgram program);
// Whether that heeds Term::strides.
bool reads_strided_terms();
}  // namespace device

// Which of a kernel's inputs a program takes: `first`, and then those from `others` on.
struct ProgramInputs {
  static constexpr int kProduct = -1;  // for `first`: something that the kernel computes

  int first;
  int others;

  ShapedProgram shaped(const KernelContext& context, const PointwiseProgram& program, const Dims& first_shape) const;
  // The kernel's input that this value of the program is.
  int input_of(const PointwiseProgram& program, int value) const;
  void locate(const KernelContext& context, const PointwiseProgram& program, TermAddresses& addresses) const;
};

}  // namespace runnel
