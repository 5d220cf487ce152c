#include "kernels/cuda/compiled/program_form.h"

#include <algorithm>

#include "kernels/cuda/compiled/embedded_ptx.h"
#include "kernels/cuda/elementwise/formula_ops.h"

namespace runnel::cuda {
namespace {

constexpr DTypeSet kFloatWords = DType::kFloat | DType::kHalf | DType::kBfloat16;
constexpr DTypeSet kWords = kFloatWords | DType::kBool | DType::kInt8 | DType::kUint8 | DType::kInt32;
constexpr int64_t kMaxSize = int64_t{1} << 31;
constexpr int64_t kTinySize = 4096;
constexpr int64_t kMaxRowLength = 16 << 10;

DType word_dtype(DType dtype) { return kFloatWords.contains(dtype) ? DType::kFloat : dtype; }

bool has_code(const ShapedProgram& program, const Term& term) {
  const DType operand = word_dtype(program[term.operands().back().term].dtype);
  if (!kWords.contains(term.dtype) || !kWords.contains(operand)) return false;
  if (term.kind == Term::Kind::kFormula && !is_compilable(kFormulaOps[term.formula].code, operand)) return false;
  const std::string function = function_of(program, term);
  return function.empty() || !ptx_function(function).empty();
}

int count_instructions(const ShapedProgram& program) {
  constexpr int kAroundEach = 8;  // declarations and moves, which cost nothing
  int64_t count = 0;
  for (int number = 0; number < program.size(); ++number) {
    const Term& term = program[number];
    if (!term.is_work() || term.size == 1) continue;
    count += std::max<int64_t>(std::ranges::count(ptx_function(function_of(program, term)), ';') - kAroundEach, 1);
  }
  return static_cast<int>(count);
}

// False if the two do not broadcast.
bool stretch(Dims& frame, const Dims& shape) {
  while (frame.size() < shape.size()) frame.insert(0, 1);
  for (int axis = 0; axis < shape.size(); ++axis) {
    int64_t& size = frame[frame.size() - shape.size() + axis];
    if (size != 1 && shape[axis] != 1 && size != shape[axis]) return false;
    size = std::max(size, shape[axis]);
  }
  return true;
}

int64_t last_size(const Dims& shape) { return shape.empty() ? 1 : shape.back(); }
Dims without_last(const Dims& shape) { return shape.empty() ? shape : shape.slice(0, shape.size() - 1); }

template <class... Numbers>
void append_numbers(std::string& out, Numbers... numbers) {
  const int32_t words[] = {static_cast<int32_t>(numbers)...};
  out.append(reinterpret_cast<const char*>(words), sizeof words);
}

}  // namespace

std::string function_of(const ShapedProgram& program, const Term& term) {
  const DType operand = word_dtype(program[term.operands().back().term].dtype);
  if (term.kind == Term::Kind::kFormula) return cat(kFormulaOps[term.formula].name, '_', operand);
  if (term.kind == Term::Kind::kBatchNormFactor) return "batch_norm_factor";
  if (term.kind != Term::Kind::kCast || (operand == DType::kFloat && is_floating(term.dtype))) return {};
  return cat(operand == DType::kFloat ? "float" : "int32", "_to_", term.dtype);
}

std::optional<ProgramForm> ProgramForm::of(const ShapedProgram& program) {
  ProgramForm form(program);
  Dims frame;
  if (!form.find_reads(frame) || frame.size() > kMaxMapAxes) return std::nullopt;
  form.size_ = 1;
  for (const int64_t size : frame) {
    if (size >= kMaxSize || (form.size_ *= size) >= kMaxSize) return std::nullopt;
  }
  const int64_t length = last_size(frame);
  for (int number = 0; number < program.size(); ++number) {
    const Term& term = program[number];
    if (term.is_work() && term.takes_whole_rows()) {
      if (length < 2 || length > kMaxRowLength || last_size(program[term.operand_list[0].term].shape) != length) {
        return std::nullopt;
      }
      form.has_rows_ = true;
    }
  }
  for (const int output : program.outputs()) {
    const Term& term = program[output];
    const bool is_one_per_row = form.has_rows_ && last_size(term.shape) == 1 && term.size * length == form.size_;
    if (!term.is_given() && term.size != form.size_ && !is_one_per_row) return std::nullopt;
  }
  form.lay_out(frame);
  form.describe();
  form.only_half_read_ = form.find_only_half_read();
  if (form.only_half_read_) form.instructions_ = count_instructions(program);
  return form;
}

int ProgramForm::read_of(const Term::Operand& operand) const {
  const auto is_it = [&](const Read& read) { return read.term == operand.term && read.padding == operand.padding; };
  return static_cast<int>(std::ranges::find_if(reads_, is_it) - reads_.begin());
}

// `frame` becomes the shape that all terms broadcast to.
bool ProgramForm::find_reads(Dims& frame) {
  for (int number = 0; number < program().size(); ++number) {
    const Term& term = program()[number];
    if (!term.is_work()) continue;
    if (!has_code(program(), term) || !stretch(frame, term.shape)) return false;
    for (const Term::Operand& operand : term.operands()) {
      const Term& source = program()[operand.term];
      if (source.size == 0 || (!source.is_given() && operand.padding > 0 && source.size > 1)) return false;
      if (!source.is_given() || read_of(operand) < std::ssize(reads_)) continue;
      if (reads_.size() == kMaxLayoutOperands || !stretch(frame, program().aligned_shape(operand))) return false;
      reads_.push_back({operand.term, operand.padding});
    }
  }
  return !reads_.empty();
}

void ProgramForm::lay_out(const Dims& frame) {
  std::vector<Dims> shapes;
  for (Read& read : reads_) {
    const Dims shape = program().aligned_shape({read.term, read.padding});
    read.is_dense = program()[read.term].size == size_;
    read.varies = last_size(shape) > 1;
    shapes.push_back(has_rows_ ? without_last(shape) : shape);
  }
  const MapLayout layout(has_rows_ ? without_last(frame) : frame, shapes);
  rank_ = layout.rank;
  arguments_.length = static_cast<uint32_t>(has_rows_ ? frame.back() : layout.sizes[0]);
  arguments_.count = static_cast<uint32_t>(has_rows_ ? size_ / length() : size_);
  arguments_.is_tiny = size_ <= kTinySize ? 1 : 0;
  for (int axis = 0; axis < rank_; ++axis) {
    arguments_.sizes[axis] = static_cast<uint32_t>(layout.sizes[axis]);
    arguments_.inverses[axis] = UINT64_MAX / layout.sizes[axis] + 1;
    for (size_t i = 0; i < reads_.size(); ++i) {
      Read& read = reads_[i];
      const int64_t stride = layout.strides[axis][i];
      if (!has_rows_ && axis == 0) read.varies = stride != 0;
      if (stride != 0) read.axes |= 1U << axis;
      arguments_.strides[axis][i] = static_cast<uint32_t>(has_rows_ && read.varies ? stride * length() : stride);
    }
  }
}

std::optional<int> ProgramForm::find_only_half_read() const {
  const auto is_half_tensor = [&](int term) {
    return program()[term].size == size_ && element_size(program()[term].dtype) == 2;
  };
  const auto is_tensor = [&](const Read& read) { return program()[read.term].size > 1; };
  const auto outputs = program().outputs();
  if (has_rows_ || outputs.size() != 1 || program()[outputs[0]].is_given() || !is_half_tensor(outputs[0]) ||
      std::ranges::count_if(reads_, is_tensor) != 1) {
    return std::nullopt;
  }
  const auto read = std::ranges::find_if(reads_, is_tensor);
  if (!is_half_tensor(read->term)) return std::nullopt;
  return static_cast<int>(read - reads_.begin());
}

void ProgramForm::describe() {
  append_numbers(description_, has_rows_, rank_, reads_.size(), program().outputs().size());
  for (const Read& read : reads_) {
    append_numbers(description_, read.term, read.padding, program()[read.term].dtype, read.is_dense, read.varies,
                   read.axes);
  }
  for (const int output : program().outputs()) append_numbers(description_, output, program()[output].size == size_);
  for (int number = 0; number < program().size(); ++number) {
    const Term& term = program()[number];
    if (!term.is_work()) continue;
    append_numbers(description_, number, term.kind, term.idiom, term.dtype, term.formula,
                   bits_as<int32_t>(term.parameter));
    for (const Term::Operand& operand : term.operands()) append_numbers(description_, operand.term, operand.padding);
  }
}

bool ProgramForm::comes_in_packs(int pack, const TermAddresses& addresses) const {
  const auto is_aligned = [&](int term) {
    return reinterpret_cast<uintptr_t>(addresses[term]) % (pack * element_size(program()[term].dtype)) == 0;
  };
  return length() % pack == 0 && std::ranges::all_of(program().outputs(), is_aligned) &&
         std::ranges::all_of(reads_, [&](const Read& read) { return !read.varies || is_aligned(read.term); });
}

ProgramArguments ProgramForm::arguments(const TermAddresses& addresses) const {
  ProgramArguments bound = arguments_;
  for (size_t i = 0; i < reads_.size(); ++i) bound.reads[i] = addresses[reads_[i].term];
  for (size_t i = 0; i < program().outputs().size(); ++i) bound.outputs[i] = addresses[program().outputs()[i]];
  return bound;
}

std::string ProgramForm::key(const ThreadShare& share) const {
  std::string key;
  append_numbers(key, share.pack, share.pieces, share.whole_pieces, share.row_threads, share.row_warps,
                 share.splits_packs);
  return key + description_;
}

}  // namespace runnel::cuda
