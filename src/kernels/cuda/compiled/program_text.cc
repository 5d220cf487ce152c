#include "kernels/cuda/compiled/program_text.h"

#include <algorithm>
#include <cstddef>

#include "kernels/cuda/compiled/embedded_ptx.h"
#include "kernels/cuda/compiled/ptx_writer.h"
#include "kernels/cuda/device/grid.h"

namespace runnel::cuda {
namespace {

using Registers = std::vector<Register>;  // one for each of a thread's elements

constexpr int kFloatBytes = sizeof(float);
constexpr const char* kWholeWarp = "0xffffffff";

// Softmax needs neither the sign of a highest zero, nor a NaN, which reaches its sum anyway.
enum class Fold { kSum, kMaximum, kAnyMaximum };

// See Start.
std::string following_earlier_kernels(int architecture, std::string_view arguments) {
  if (!starts_kernels_early(architecture)) return {};
  return cat("{ .reg .b32 flag; .reg .pred is_tiny; ld.param.u32 flag, [", arguments, '+',
             offsetof(ProgramArguments, is_tiny),
             "]; setp.ne.u32 is_tiny, flag, 0; @is_tiny griddepcontrol.launch_dependents; griddepcontrol.wait; }");
}

// Each term is written out when it is first needed, and all loads come before the first store, so an output may lie
// over an input of its size.
class ProgramWriter : public PtxWriter {
 public:
  ProgramWriter(const ProgramForm& form, const ThreadShare& share, int architecture, std::string arguments)
      : PtxWriter(architecture), form_(form), terms_(form.program()), share_(share), arguments_(std::move(arguments)) {}

  // Says which elements are this thread's.
  void take_block_share() {
    const Register block = word("mov.u32", "%ctaid.x");
    const int threads = block_threads(form_, share_);
    const Register thread = word("mad.lo.u32", block, threads, thread_in_block());
    if (form_.has_rows()) {
      const int per_row = share_.row_threads * share_.row_warps;
      return take_row(share_.row_warps > 1
                          ? block
                          : word("mad.lo.u32", block, threads / per_row, word("div.u32", thread_in_block(), per_row)));
    }
    const Register first = word("mad.lo.u32", block, threads * (share_.pieces - 1), thread);
    for (int piece = 0; piece < share_.pieces; ++piece) {
      add_position(word("mul.lo.u32", word("add.u32", first, piece * threads), share_.pack), share_.pack);
    }
  }

  // The scores are in shared memory, from `line` on, and the output replaces them.
  void take_scores(const Register& row, const Register& line) {
    take_row(row);
    scores_ = word("mad.lo.u32", column_, score_bytes(), line);
  }

  void write_outputs() {
    // Loads that start together wait for memory only once.
    constexpr size_t kMostEarlyLoads = 100;
    const auto varying = std::ranges::count(form_.reads(), true, &ProgramForm::Read::varies);
    const bool loads_all = static_cast<size_t>(varying) * elements() <= kMostEarlyLoads;
    for (const ProgramForm::Read& read : form_.reads()) {
      if (loads_all || read.is_dense || !read.varies) wide({read.term, read.padding});
    }
    if (!scores_.empty()) return store_weights(terms_.outputs()[0]);
    for (const int output : terms_.outputs()) {
      if (!terms_[output].is_given()) stored({output});
    }
    for (size_t i = 0; i < terms_.outputs().size(); ++i) {
      if (!terms_[terms_.outputs()[i]].is_given()) store_output(i);
    }
  }

 private:
  // Of a piece, or of the row that has all of them. One beyond the end is taken for the last, and stores nothing.
  struct Position {
    Register index;
    Register is_present;
  };

  size_t elements() const { return static_cast<size_t>(share_.pieces) * share_.pack; }
  Register thread_in_block() { return word("mov.u32", "%tid.x"); }
  Register lane() { return word("and.b32", thread_in_block(), kWarpSize - 1); }
  Register argument(size_t offset) { return word("ld.param.u32", cat('[', arguments_, '+', offset, ']')); }
  Register wide_argument(size_t offset) {
    return value(kAddress, "ld.param.u64", cat('[', arguments_, '+', offset, ']'));
  }
  Register length() { return argument(offsetof(ProgramArguments, length)); }

  void add_position(const Register& index, int extent) {
    const Register count = argument(offsetof(ProgramArguments, count));
    positions_.push_back(
        {word("min.u32", index, word("sub.u32", count, extent)), value(kTest, "setp.lt.u32", index, count)});
  }

  void take_row(const Register& row) {
    add_position(row, 1);
    column_ = word("mul.lo.u32", word("and.b32", thread_in_block(), share_.row_threads - 1), share_.pack);
    if (share_.row_warps > 1)
      column_ = word("mad.lo.u32", word("div.u32", thread_in_block(), kWarpSize), kReductionBlock, column_);
  }

  const Position& position_of(int piece) const { return positions_[form_.has_rows() ? 0 : piece]; }

  // Empty if it always is.
  Register is_in_row(int piece, int element = 0) {
    if (!form_.has_rows() || piece < share_.whole_pieces) return {};
    return value(kTest, "setp.gt.s32", word("sub.s32", length(), column_),
                 piece * kWarpSize + (share_.splits_packs ? element : 0));
  }

  Register both(const Register& test, const Register& other) {
    return other.empty() ? test : value(kTest, "and.pred", test, other);
  }

  Register dense_offset(int piece) {
    const Register& index = position_of(piece).index;
    return form_.has_rows() ? word("mad.lo.u32", index, length(), column_) : index;
  }

  Register offset_of(int number, int piece) {
    const ProgramForm::Read& read = form_.reads()[number];
    if (read.is_dense) return dense_offset(piece);
    Register offset = form_.has_rows() && read.varies ? column_ : word("mov.u32", 0);
    Register rest = position_of(piece).index;
    for (int axis = 0; read.axes >> axis != 0; ++axis) {
      Register coordinate = rest;
      if (axis + 1 < form_.rank()) {
        const Register inverse = wide_argument(offsetof(ProgramArguments, inverses) + axis * sizeof(uint64_t));
        const Register size = argument(offsetof(ProgramArguments, sizes) + axis * sizeof(uint32_t));
        rest = word("cvt.u32.u64", value(kAddress, "mul.hi.u64", value(kAddress, "cvt.u64.u32", rest), inverse));
        coordinate = word("sub.u32", coordinate, word("mul.lo.u32", rest, size));
      }
      if ((read.axes >> axis & 1U) == 0) continue;
      const size_t stride =
          offsetof(ProgramArguments, strides) + (axis * kMaxLayoutOperands + number) * sizeof(uint32_t);
      offset = word("mad.lo.u32", coordinate, argument(stride), offset);
    }
    return offset;
  }

  // `piece` is 0 for a tensor that does not vary along a row.
  std::string address(size_t tensor, const Register& offset, int bytes, int piece, int element = 0) {
    const Register start = value(kAddress, "cvta.to.global.u64", wide_argument(tensor));
    return cat(value(kAddress, "mad.wide.u32", offset, bytes, start), '+',
               form_.has_rows() ? (piece * kWarpSize + element) * bytes : 0);
  }
  int score_bytes() const { return static_cast<int>(element_size(terms_[0].dtype)); }
  std::string score_address(int piece, int element = 0) const {
    return cat(scores_, '+', (piece * kWarpSize + element) * score_bytes());
  }

  Registers load_part(int number, int piece, int first, int count) {
    const ProgramForm::Read& read = form_.reads()[number];
    if (is_scores(read.term)) return load("shared", score_address(piece), score_bytes(), count, is_in_row(piece));
    const auto bytes = static_cast<int>(element_size(terms_[read.term].dtype));
    const size_t tensor = offsetof(ProgramArguments, reads) + number * sizeof(void*);
    const Register offset = offset_of(number, piece);
    if (!read.varies) return load("global", address(tensor, offset, bytes, 0), bytes, 1, {});
    return load("global", address(tensor, offset, bytes, piece, first), bytes, count, is_in_row(piece, first));
  }

  Registers load_read(int number) {
    const ProgramForm::Read& read = form_.reads()[number];
    const int count = is_scores(read.term) || (read.varies && !share_.splits_packs) ? share_.pack : 1;
    Registers all;
    for (int piece = 0; piece < share_.pieces; ++piece) {
      for (int first = 0; first < share_.pack; first += count) {
        std::ranges::copy(load_part(number, piece, first, count), std::back_inserter(all));
      }
    }
    return all;
  }

  // They only feed a product, so a NaN may have any bits.
  void store_weights(int output) {
    const Term& term = terms_[output];
    const Registers weights = term.is_given() || moves_bits(term) ? wide({output}) : unrounded(term);
    const int per_word = kFloatBytes / score_bytes();
    for (int piece = 0; piece < share_.pieces; ++piece) {
      const int count = share_.splits_packs && piece >= share_.whole_pieces ? 1 : share_.pack;
      for (int j = 0; j < share_.pack; j += count) {
        const std::span<const Register> part = piece_of(weights, piece).subspan(j, count);
        Registers words;
        for (int k = 0; k < count; k += per_word) {
          words.push_back(per_word == 1 ? part[k] : paired(term.dtype, part[k], part[std::min(k + 1, count - 1)]));
        }
        store("shared", score_address(piece, j), std::min(count, per_word) * score_bytes(), words, is_in_row(piece, j));
      }
    }
  }

  void store_output(size_t number) {
    const int output = terms_.outputs()[number];
    const auto bytes = static_cast<int>(element_size(terms_[output].dtype));
    const size_t tensor = offsetof(ProgramArguments, outputs) + number * sizeof(void*);
    const Registers results = stored({output});
    if (terms_[output].size != form_.size()) {
      const Register is_first = both(positions_[0].is_present, value(kTest, "setp.eq.u32", column_, 0));
      return store("global", address(tensor, positions_[0].index, bytes, 0), bytes, {results.data(), 1}, is_first);
    }
    for (int piece = 0; piece < share_.pieces; ++piece) {
      store("global", address(tensor, dense_offset(piece), bytes, piece), bytes, piece_of(results, piece),
            both(position_of(piece).is_present, is_in_row(piece)));
    }
  }

  std::span<const Register> piece_of(const Registers& all, int piece) const {
    return std::span(all).subspan(static_cast<size_t>(piece) * share_.pack, share_.pack);
  }

  template <class Make>
  Registers each(Make make) {
    Registers made;
    for (size_t i = 0; i < elements(); ++i) made.push_back(make(i));
    return made;
  }

  bool is_scores(int term) const { return term == 0 && !scores_.empty(); }

  // A selection moves bits, and so keeps a NaN's.
  Registers chosen(const Term& term, Registers (ProgramWriter::*form)(const Term::Operand&)) {
    if (term.idiom == Term::Idiom::kCopy) return (this->*form)(term.operand_list[0]);
    const Registers conditions = wide(term.operand_list[0]);
    const Registers first = (this->*form)(term.operand_list[1]);
    const Registers second = (this->*form)(term.operand_list[2]);
    return each(
        [&](size_t i) { return word("selp.b32", first[i], second[i], value(kTest, "setp.ne.u32", conditions[i], 0)); });
  }

  static bool moves_bits(const Term& term) {
    return term.kind == Term::Kind::kSelect || term.idiom == Term::Idiom::kCopy;
  }

  Registers stored(const Term::Operand& operand) {
    const Term& term = terms_[operand.term];
    if (term.is_given()) return load_read(form_.read_of(operand));
    Registers& known = stored_[operand.term];
    if (!known.empty()) return known;
    if (moves_bits(term)) return known = chosen(term, &ProgramWriter::stored);
    const Registers results = wide(operand);
    return known = each([&](size_t i) { return narrowed(term.dtype, results[i]); });
  }

  Registers wide(const Term::Operand& operand) {
    const Term& term = terms_[operand.term];
    if (term.is_given()) {
      const Registers loaded = stored(operand);
      return each([&](size_t i) { return widened(term.dtype, loaded[i]); });
    }
    Registers& known = wide_[operand.term];
    if (!known.empty()) return known;
    if (moves_bits(term)) return known = chosen(term, &ProgramWriter::wide);
    const Registers results = unrounded(term);
    return known = each([&](size_t i) { return rounded(term.dtype, results[i]); });
  }

  Registers unrounded(const Term& term) {
    std::vector<Registers> operands;
    for (const Term::Operand& operand : term.operands()) operands.push_back(wide(operand));
    if (term.kind == Term::Kind::kSoftmax) return softmax(operands[0]);
    if (term.reduces_rows()) {
      Register total = reduce(term.kind == Term::Kind::kRowMax ? Fold::kMaximum : Fold::kSum, operands[0]);
      if (term.kind == Term::Kind::kRowMean) total = word("div.rn.f32", total, word("cvt.rn.f32.u32", length()));
      return each([&](size_t /*i*/) { return total; });
    }
    const std::string function = function_of(terms_, term);
    if (function.empty()) return operands[0];
    return each([&](size_t i) {
      Registers own;
      for (const Registers& operand : operands) own.push_back(operand[i]);
      return call(function, own, term.parameter);
    });
  }

  Registers softmax(const Registers& logits) {
    const Register highest = reduce(Fold::kAnyMaximum, logits);
    const Registers powers =
        each([&](size_t i) { return call("softmax_power_float", std::array{word("sub.rn.f32", logits[i], highest)}); });
    const Register factor = word("rcp.rn.f32", reduce(Fold::kSum, powers));
    return each([&](size_t i) { return word("mul.rn.f32", powers[i], factor); });
  }

  Register combine(Fold kind, const Register& so_far, const Register& next) {
    if (kind == Fold::kSum) return word("add.rn.f32", so_far, next);
    if (kind == Fold::kAnyMaximum) return word("max.f32", so_far, next);
    return call("Maximum_float", std::array{so_far, next});
  }

  Register or_neutral(Fold kind, const Register& element, const Register& is_present) {
    if (is_present.empty()) return element;
    return word("selp.b32", element, kind == Fold::kSum ? "0x80000000" : "0xff800000", is_present);
  }

  // A thread has `lanes.size()` neighbouring lanes. All of the row's threads get the total.
  Register fold(Fold kind, Registers lanes) {
    for (int distance = share_.row_threads / 2; distance > 0; distance /= 2) {
      for (Register& own : lanes) {
        own = combine(kind, own, word("shfl.sync.down.b32", own, distance, kWarpSize - 1, kWholeWarp));
      }
    }
    for (size_t half = lanes.size() / 2; half > 0; half /= 2) {
      for (size_t j = 0; j < half; ++j) lanes[j] = combine(kind, lanes[j], lanes[j + half]);
    }
    const Register first = word("and.b32", thread_in_block(), kWarpSize - share_.row_threads);
    return word("shfl.sync.idx.b32", lanes[0], first, kWarpSize - 1, kWholeWarp);
  }

  Register reduce(Fold kind, const Registers& row) {
    Registers lanes(share_.pack);
    for (int piece = 0; piece < share_.pieces; ++piece) {
      for (int j = 0; j < share_.pack; ++j) {
        const Register next = or_neutral(kind, piece_of(row, piece)[j], is_in_row(piece, j));
        lanes[j] = piece == 0 ? next : combine(kind, lanes[j], next);
      }
    }
    Register total = fold(kind, lanes);
    if (share_.row_warps == 1) return total;
    const std::string totals = cat("totals", shared_totals_++);
    line(".shared .align 4 .b32 ", totals, '[', kWarpSize, "];");
    const auto place = [&](const Register& warp) {
      return word("mad.lo.u32", warp, kFloatBytes, word("mov.u32", totals));
    };
    store("shared", place(word("div.u32", thread_in_block(), kWarpSize)), kFloatBytes, {&total, 1},
          value(kTest, "setp.eq.u32", lane(), 0));
    line("bar.sync 0;");
    const Register is_warp = value(kTest, "setp.lt.u32", lane(), share_.row_warps);
    return fold(kind, {or_neutral(kind, load("shared", place(lane()), kFloatBytes, 1, is_warp)[0], is_warp)});
  }

  const ProgramForm& form_;
  const ShapedProgram& terms_;
  ThreadShare share_;
  std::string arguments_;  // the kernel's parameter that begins with them
  std::vector<Position> positions_;
  Register column_;  // of the first element
  Register scores_;
  int shared_totals_ = 0;
  Registers stored_[PointwiseProgram::kMaxValues];
  Registers wide_[PointwiseProgram::kMaxValues];
};

}  // namespace

int block_threads(const ProgramForm& form, const ThreadShare& share) {
  return share.row_warps > 1 ? share.row_warps * kWarpSize : form.has_rows() ? kBlockThreads / 2 : kBlockThreads;
}

std::string program_module(const ProgramForm& form, const ThreadShare& share, int architecture) {
  ProgramWriter writer(form, share, architecture, "arguments");
  writer.take_block_share();
  writer.line(following_earlier_kernels(architecture, "arguments"));
  writer.write_outputs();
  return cat(writer.preamble(), ".visible .entry ", kProgramKernel, "(.param .align 8 .b8 arguments[",
             sizeof(ProgramArguments), "])\n.maxntid ", block_threads(form, share), ", 1, 1\n{\n", writer.code(),
             "ret;\n}\n");
}

std::string attention_module(const std::string& kernel, const ProgramForm& form, const ThreadShare& share,
                             int architecture) {
  const std::string arguments = kernel + "_param_0";
  ProgramWriter writer(form, share, architecture, arguments);
  writer.take_scores("score_row", "score_line");
  writer.write_outputs();
  const std::string text = replaced(ptx_attention_kernel(kernel), "// follow earlier kernels",
                                    following_earlier_kernels(architecture, arguments));
  return cat(writer.preamble(), ".extern .shared .align 16 .b8 attention_memory[];\n.visible ",
             replaced(text, "// weigh the scores", writer.code()));
}

}  // namespace runnel::cuda
