#include "kernels/cuda/compiled/compiled_program.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/cuda/compiled/compiled_kernel.h"
#include "kernels/cuda/compiled/half_table.h"
#include "kernels/cuda/compiled/program_text.h"

namespace runnel::cuda {
namespace {

constexpr int kLoadBytes = 16;
// Fewer leave a card waiting on each thread's arithmetic, and so each thread should have less.
constexpr int64_t kEnoughThreads = 1 << 15;

// Of the largest elements among the tensors that have the result's size.
int dense_bytes(const ProgramForm& form) {
  size_t bytes = 1;
  for (int term = 0; term < form.program().size(); ++term) {
    const Term& known = form.program()[term];
    const bool is_in_memory = known.is_output || (known.is_given() && known.reads > 0);
    if (is_in_memory && known.size == form.size()) bytes = std::max(bytes, element_size(known.dtype));
  }
  return static_cast<int>(bytes);
}

int widest_pack(const ProgramForm& form, const TermAddresses& addresses, int most) {
  int pack = most;
  while (pack > 1 && (form.size() / pack < kEnoughThreads || !form.comes_in_packs(pack, addresses))) pack /= 2;
  return pack;
}

ThreadShare share_of_row(int64_t length, int pack) {
  const auto in_block = static_cast<int>(std::min<int64_t>(length, kReductionBlock));
  const auto warps = static_cast<int>(ceil_div(length, kReductionBlock));
  const int lanes = std::min(static_cast<int>(std::bit_ceil(static_cast<unsigned>(in_block))), kWarpSize);
  const auto in_last_block = static_cast<int>(length - int64_t{warps - 1} * kReductionBlock);
  return {pack, static_cast<int>(ceil_div(in_block, kWarpSize)), in_last_block / lanes, lanes / pack, warps};
}

ThreadShare choose_share(const ProgramForm& form, const TermAddresses& addresses) {
  constexpr int kWordsPerLoad = kLoadBytes / sizeof(float);
  if (form.has_rows()) {
    // A thread holds its part of the row in registers, and packs make that longer.
    const auto most_elements = [&](int pack) { return pack * dense_bytes(form) <= 4 ? 48 : 24; };
    int pack = form.length() > kReductionBlock ? 1 : widest_pack(form, addresses, kWordsPerLoad);
    while (pack > 1 && (ceil_div(form.length(), kWarpSize) * pack > most_elements(pack) ||
                        form.count() * kWarpSize / pack < kEnoughThreads)) {
      pack /= 2;
    }
    return share_of_row(form.length(), pack);
  }
  constexpr int64_t kLarge = int64_t{1} << 22;
  const int pack = widest_pack(form, addresses, dense_bytes(form) < 4 ? 2 * kWordsPerLoad : kWordsPerLoad);
  return {pack, form.size() < kLarge ? 1 : pack == 1 ? 4 : 2};
}

const CompiledKernel* kernel_for(const Card& card, const ProgramForm& form, const ThreadShare& share) {
  return CompiledKernel::find(card, form.key(share), kProgramKernel,
                              [&] { return program_module(form, share, card.code_architecture()); });
}

// A half type has few values, so a costly function of very many elements is cheaper to compute once for each value.
bool repays_a_table(const Card& card, const ProgramForm& form, const ProgramArguments& arguments, int read) {
  constexpr int kLookUpInstructions = 40;                   // as many take the time that an element's bytes do
  constexpr int64_t kTableInstructions = int64_t{1} << 28;  // and so many the time that the table does
  const auto is_aligned = [](const void* data) { return reinterpret_cast<uintptr_t>(data) % kLoadBytes == 0; };
  return card.shared_bytes() >= kHalfTableBytes &&
         form.size() * (form.instructions() - kLookUpInstructions) > kTableInstructions &&
         is_aligned(arguments.reads[read]) && is_aligned(arguments.outputs[0]);
}

bool run_through_table(KernelContext& context, const ProgramForm& form, int read, ProgramArguments arguments) {
  const Card& card = card_of(context);
  constexpr ThreadShare kShare{2, 1};
  const CompiledKernel* kernel = kernel_for(card, form, kShare);
  if (!kernel) return false;
  uint16_t* table = identity_table(context);
  const auto* input = static_cast<const uint16_t*>(std::exchange(arguments.reads[read], table));
  auto* output = static_cast<uint16_t*>(std::exchange(arguments.outputs[0], table));
  arguments.count = kHalfTableEntries;
  arguments.is_tiny = 1;
  kernel->launch(card, grid_for(kHalfTableEntries / kShare.pack, block_threads(form, kShare)), &arguments);
  look_up(context, table, input, output, form.size());
  return true;
}

}  // namespace

bool run_compiled(KernelContext& context, const ProgramForm& form, const TermAddresses& addresses) {
  const Card& card = card_of(context);
  ProgramArguments arguments = form.arguments(addresses);
  if (const std::optional<int> read = form.only_half_read(); read && repays_a_table(card, form, arguments, *read))
    return run_through_table(context, form, *read, arguments);
  const ThreadShare share = choose_share(form, addresses);
  const CompiledKernel* kernel = kernel_for(card, form, share);
  if (!kernel) return false;
  const int64_t threads = form.has_rows() ? form.count() * share.row_threads * share.row_warps
                                          : ceil_div(form.count(), int64_t{share.pack} * share.pieces);
  kernel->launch(card, grid_for(threads, block_threads(form, share)), &arguments);
  return true;
}

}  // namespace runnel::cuda
