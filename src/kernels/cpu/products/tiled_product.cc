#include "kernels/cpu/products/tiled_product.h"

#include <algorithm>
#include <string>

#include "kernels/cpu/products/epilogue.h"
#include "kernels/cpu/products/padded_image.h"
#include "kernels/cpu/products/strip.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

constexpr double kMinCyclesPerTask = 4000;
constexpr double kCyclesPerSpareTask = 40'000;  // tasks beyond one per thread only even out the load
constexpr int64_t kMaxTasksPerThread = 8;
constexpr int64_t kMaxPartColumns = 512;  // so that unfinished sums stay in the L2 cache
constexpr int64_t kStripBytes = 12'288;   // of `a`: with few terms, the rows can stay in the L1 cache
constexpr int64_t kBandBytes = 131'072;   // of a padded image
constexpr int64_t kMaxBandBytes = 16 * kBandBytes;
constexpr int64_t kMaxRowsUnpacked = 2 * kTileRows;

struct Range {
  int64_t first;
  int64_t last;

  int64_t size() const { return last - first; }
};

// Part `index` of [0, total), cut at multiples of `unit` into `parts` that are as equal as can be.
Range part_of(int64_t total, int64_t unit, int64_t parts, int64_t index) {
  if (parts == 1) return {0, total};
  const int64_t units = ceil_div(total, unit);
  const auto cut = [&](int64_t i) { return std::min((units / parts * i + std::min(i, units % parts)) * unit, total); };
  return {cut(index), cut(index + 1)};
}

// The terms that one strip adds.
class TermBlock {
 public:
  TermBlock(const Axes& inner, Range range) : a_step_(inner.innermost().a), b_step_(inner.innermost().b) {
    if (a_step_ != 0) {
      inner.for_each_run(range.first, range.last, [&](const Offsets& at, int64_t length) {
        runs_[count_++] = {at.a, at.b, length};
      });
    } else {
      a_step_ = 1;
      inner.for_each(range.first, range.last, [&](const Offsets& at) { runs_[count_++] = {at.a, at.b, 1}; });
    }
  }

  Terms terms() const { return {runs_, runs_ + count_, a_step_, b_step_}; }

 private:
  int64_t a_step_;
  int64_t b_step_;
  int count_ = 0;
  Run runs_[kMaxBlockTerms];
};

template <class T>
class TiledProduct {
 public:
  TiledProduct(KernelContext& context, const ProductLoops& loops, const Factor& a, const Factor& b, T* c,
               const Epilogue* epilogue)
      : context_(context),
        loops_(loops),
        kernels_(strip_kernels<T>(loops.lanewise)),
        rows_(loops.rows.count()),
        columns_(loops.columns.count()),
        terms_(loops.inner.count()),
        chains_(std::max<int64_t>(ceil_div(terms_, kChainLength), 1)),
        block_terms_(std::min<int64_t>(kMaxBlockTerms, kMaxBlockBytes / (kernels_.panel_width * sizeof(T)))),
        has_dense_b_(loops.columns.is_dense_in(&Axis::b)),
        a_(static_cast<const T*>(a.data)),
        b_(static_cast<const T*>(b.data)),
        c_(c),
        epilogue_(epilogue) {
    divide_work(a.padded);
    if (a.padded) plan_padding(*a.padded);
    plan_packing(b);
    if (chains_ > 1 || !loops.columns.is_dense_in(&Axis::c)) {
      staged_ = context.scratch<T>(checked_multiply(chains_, output_count()));
    }
    fuses_epilogue_ = epilogue && !staged_ && columns_ <= epilogue->channels;
    for (const Axis& axis : loops.rows) fuses_epilogue_ = fuses_epilogue_ && axis.c % epilogue->channels == 0;
  }

  void run() const {
    const int64_t parts = chains_ * loops_.batch.count() * row_parts_ * column_parts_;
    const int64_t tasks = std::min(parts, 2 * wanted_tasks_ > parts && wanted_tasks_ > 1 ? parts : wanted_tasks_);
    context_.parallel_tasks(tasks, [&](int64_t task, int worker) {
      const Range range = part_of(parts, 1, tasks, task);
      for (int64_t part = range.first; part < range.last; ++part) compute_part(part, worker);
    });
    if (staged_) gather_staged();
    if constexpr (std::is_same_v<T, float>) {
      if (epilogue_ && !fuses_epilogue_) apply_epilogue(context_, *epilogue_, c_, c_, output_count());
    }
  }

 private:
  // Where one part reads and writes.
  struct Part {
    int64_t batch;
    Offsets origin;
    Range terms;
    Range columns;
    const T* a;
    T* c;
  };

  int64_t output_count() const { return loops_.batch.count() * rows_ * columns_; }
  int64_t padded_width(int64_t columns) const { return (columns + kernels_.lanes - 1) & -kernels_.lanes; }
  Range rows_of(int64_t row_part) const { return part_of(rows_, kTileRows, row_parts_, row_part); }

  // Halves the longer side of the parts until there are enough, which keeps their traffic low for their work.
  void divide_work(const PaddedImage* padded) {
    const int64_t threads = context_.thread_count();
    const int64_t products = chains_ * loops_.batch.count();
    const double vectors = static_cast<double>(loops_.batch.count()) *
                           static_cast<double>(std::max<int64_t>(rows_, 3)) *
                           static_cast<double>(ceil_div(columns_, kernels_.lanes));
    const double cycles = vectors * (static_cast<double>(terms_) / 2 + 4);
    if (threads > 1) {
      const double per_thread = std::clamp<double>(cycles / kCyclesPerSpareTask / threads, 1, kMaxTasksPerThread);
      const int64_t most = rows_ == 1 ? threads : threads * static_cast<int64_t>(per_thread);
      wanted_tasks_ = static_cast<int64_t>(std::clamp<double>(cycles / kMinCyclesPerTask, 1, most));
    }

    const int64_t row_tiles = ceil_div(rows_, kTileRows);
    const int64_t panels = padded && loops_.lanewise ? 1 : ceil_div(columns_, kernels_.panel_width);
    if (rows_ > 1 && terms_ > block_terms_) column_parts_ = std::min(ceil_div(columns_, kMaxPartColumns), panels);
    if (padded && chains_ == 1) {
      const int64_t rows_bytes = loops_.rows.offsets(rows_ - 1).a * static_cast<int64_t>(sizeof(T));
      const int64_t halo_bytes = reach().size() * static_cast<int64_t>(sizeof(T));
      while (rows_bytes / row_parts_ > std::max(kBandBytes, 2 * halo_bytes) &&
             rows_ / row_parts_ >= (loops_.lanewise ? 2 * kTileRows : kMaxStripRows)) {
        row_parts_ *= 2;
      }
    }
    while (products * row_parts_ * column_parts_ < wanted_tasks_) {
      const bool can_cut_rows = row_parts_ < row_tiles;
      if (column_parts_ < panels && (!can_cut_rows || 2 * columns_ / column_parts_ > rows_ / row_parts_)) {
        column_parts_ = std::min(2 * column_parts_, panels);
      } else if (can_cut_rows) {
        row_parts_ = std::min(2 * row_parts_, row_tiles);
      } else {
        break;
      }
    }
  }

  // The offsets in `a` that a row reads, relative to its own.
  Range reach() const {
    Range range{0, loops_.lanewise ? columns_ : 1};
    for (const Axis& axis : loops_.inner) (axis.a < 0 ? range.first : range.last) += (axis.size - 1) * axis.a;
    return range;
  }

  // The pixels of the padded image that some rows read. A convolution's rows ascend in it.
  Range band(int64_t batch_offset, Range rows, int64_t channels) const {
    const Range around = reach();
    const int64_t origin = batch_offset + first_term_offset();
    return {(origin + loops_.rows.offsets(rows.first).a + around.first) / channels,
            ceil_div(origin + loops_.rows.offsets(rows.last - 1).a + around.last, channels)};
  }

  // A padded image starts at the lowest position that is read, which for negative strides is not the first term's.
  int64_t first_term_offset() const { return -reach().first; }

  // Each part copies its own band, unless the bands overlap so much that one shared copy is cheaper.
  void plan_padding(const PaddedImage& padded) {
    int64_t pixels = 0;
    for (int64_t part = 0; part < row_parts_; ++part) {
      pixels = std::max(pixels, band(0, rows_of(part), padded.channels()).size() + 1);
    }
    band_size_ = pixels * padded.channels();
    const int64_t parts = chains_ * loops_.batch.count() * row_parts_ * column_parts_;
    if (parts > 1 && band_size_ <= std::min<int64_t>(4 * padded.size() / parts, kMaxBandBytes / sizeof(T))) {
      padded_ = &padded;
      band_size_ = padded_width(band_size_);
      bands_ = context_.scratch<T>(checked_multiply(band_size_, context_.thread_count()));
    } else {
      a_ = static_cast<const T*>(padded.materialize(context_)) + first_term_offset();
    }
  }

  // Weights are packed once and kept. Other factors are packed block by block just before use, unless that would
  // transpose each block many times.
  void plan_packing(const Factor& b) {
    const bool is_weight = b.input >= 0 && context_.is_long_lived(b.input);
    if (terms_ == 0 || (!is_weight && (has_dense_b_ || rows_ <= 2 * kMaxStripRows))) return;
    const int64_t count = checked_multiply(loops_.batch.count() * terms_, padded_width(columns_));
    const auto fill = [&](void* target) { pack_everything(static_cast<T*>(target)); };
    if (is_weight) {
      const int64_t bytes = checked_multiply(count, sizeof(T));
      packed_ = static_cast<const T*>(context_.derive(b.input, packing_key(b), bytes, fill));
    } else {
      T* target = context_.scratch<T>(count);
      fill(target);
      packed_ = target;
    }
  }

  // Everything that decides the packed form, and nothing that depends on the other factor's layout.
  std::string packing_key(const Factor& b) const {
    std::string key;
    const auto append = [&](int64_t number) {
      for (; number >= 128; number >>= 7) key += static_cast<char>(number | 128);
      key += static_cast<char>(number);
    };
    append(kernels_.panel_width);
    append(b_ - context_.input(b.input).data<T>());
    for (const Axes* axes : {&loops_.batch, &loops_.columns, &loops_.inner}) {
      Axes in_b;
      for (const Axis& axis : *axes) in_b.push_back({axis.size, 0, axis.b, 0});
      append(0);
      for (const Axis& axis : in_b) {
        append(axis.size);
        append(axis.b);
      }
    }
    return key;
  }

  // The packed form holds, for each batch entry and each panel, all the terms of that panel.
  int64_t packed_offset(int64_t batch, int64_t column, int64_t term) const {
    const int64_t width = padded_width(std::min(kernels_.panel_width, columns_ - column));
    return (batch * padded_width(columns_) + column) * terms_ + term * width;
  }

  void pack_everything(T* target) const {
    constexpr int64_t kTermsPerBlock = 64;
    const int64_t blocks = ceil_div(terms_, kTermsPerBlock);
    context_.parallel_for(loops_.batch.count() * blocks, kTermsPerBlock * columns_, [&](int64_t first, int64_t last) {
      for (int64_t item = first; item < last; ++item) {
        const int64_t batch = item / blocks;
        const int64_t term = item % blocks * kTermsPerBlock;
        const TermBlock block(loops_.inner, {term, std::min(term + kTermsPerBlock, terms_)});
        for (int64_t column = 0; column < columns_; column += kernels_.panel_width) {
          pack_panel(loops_.batch.offsets(batch).b, block, column, target + packed_offset(batch, column, term));
        }
      }
    });
  }

  void pack_panel(int64_t batch_offset, const TermBlock& block, int64_t column, T* target) const {
    const int64_t width = std::min(kernels_.panel_width, columns_ - column);
    if (has_dense_b_) return kernels_.pack(b_ + batch_offset + column, block.terms(), nullptr, width, target);
    int64_t offsets[kMaxPanelBytes / sizeof(T)];
    int64_t* next = offsets;
    loops_.columns.for_each(column, column + width, [&](const Offsets& at) { *next++ = at.b; });
    kernels_.pack(b_ + batch_offset, block.terms(), offsets, width, target);
  }

  void compute_part(int64_t index, int worker) const {
    const Range columns = part_of(columns_, kernels_.panel_width, column_parts_, index % column_parts_);
    const Range rows = rows_of(index / column_parts_ % row_parts_);
    const int64_t product = index / column_parts_ / row_parts_;
    const int64_t batch = product % loops_.batch.count();
    const int64_t first_term = product / loops_.batch.count() * kChainLength;
    const Offsets origin = loops_.batch.offsets(batch);
    Part part{batch,   origin, {first_term, std::min(first_term + kChainLength, terms_)},
              columns, a_,     staged_ ? staged_ + product * rows_ * columns_ : c_ + origin.c};
    if (padded_) {
      const Range pixels = band(origin.a, rows, padded_->channels());
      T* buffer = bands_ + worker * band_size_;
      padded_->copy_pixels(pixels.first, pixels.last, buffer);
      part.a = buffer;
      part.origin.a += first_term_offset() - pixels.first * padded_->channels();
    }

    const int64_t rows_in_cache = kStripBytes / static_cast<int64_t>(sizeof(T)) / std::max<int64_t>(terms_, 1);
    const bool stays_in_l1 = packed_ && !loops_.lanewise && rows_in_cache >= 4 * kTileRows;
    const int64_t most_tiles =
        std::min<int64_t>(stays_in_l1 ? rows_in_cache : kMaxStripRows, kMaxStripRows) / kTileRows;
    const int64_t strips = ceil_div(ceil_div(rows.size(), kTileRows), most_tiles);
    for (int64_t strip = 0; strip < strips; ++strip) {
      const Range range = part_of(rows.size(), kTileRows, strips, strip);
      compute_rows(part, {rows.first + range.first, rows.first + range.last});
    }
  }

  void compute_rows(const Part& part, Range range) const {
    RowOffsets rows;
    int64_t row = range.first;
    loops_.rows.for_each(range.first, range.last, [&](const Offsets& at) {
      rows.push_back(part.origin.a + at.a, staged_ ? row++ * columns_ : at.c);
    });
    rows.pad();
    const int64_t blocks = std::max<int64_t>(ceil_div(part.terms.size(), block_terms_), 1);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range terms = part_of(part.terms.size(), 1, blocks, block);
      compute_block(part, rows, {part.terms.first + terms.first, part.terms.first + terms.last});
    }
  }

  void compute_block(const Part& part, const RowOffsets& rows, Range terms) const {
    const TermBlock block(loops_.inner, terms);
    const bool is_last = terms.last == part.terms.last;
    const bool reads_b_in_place = !packed_ && has_dense_b_ && rows.count <= kMaxRowsUnpacked;
    const int64_t step = rows.count == 1 && (packed_ || reads_b_in_place) ? columns_ : kernels_.panel_width;
    alignas(64) T buffer[kMaxBlockBytes / sizeof(T)];

    Strip<T> strip{.rows = &rows,
                   .columns = 0,
                   .terms = block.terms(),
                   .packed = !reads_b_in_place,
                   .panel_stride = kernels_.panel_width * (packed_ ? terms_ : 1),
                   .c = nullptr,
                   .epilogue = is_last && fuses_epilogue_ ? epilogue_ : nullptr,
                   .prefetch = buffer};
    const int64_t first_channel = strip.epilogue ? part.origin.c % epilogue_->channels : 0;
    if (packed_) strip.prefetch_step = ceil_div(kernels_.panel_width * sizeof(T) * kTileRows, rows.count);
    for (int64_t column = part.columns.first; column < part.columns.last; column += strip.columns) {
      strip.columns = std::min(step, part.columns.last - column);
      // The last panel is packed narrower, so it starts a strip of its own.
      if (strip.columns > kernels_.panel_width) strip.columns &= -kernels_.panel_width;
      strip.a = part.a + (loops_.lanewise ? column : 0);
      strip.c = part.c + column;
      strip.initial = terms.first > part.terms.first ? strip.c : nullptr;
      strip.channel = first_channel + column;
      strip.element = part.origin.c + column;
      if (packed_) {
        strip.b = packed_ + packed_offset(part.batch, column, terms.first);
        const int64_t next = column + strip.columns;
        strip.prefetch = packed_ + (next < part.columns.last ? packed_offset(part.batch, next, terms.first)
                                    : is_last                ? packed_offset(part.batch, part.columns.first, 0)
                                              : packed_offset(part.batch, part.columns.first, terms.last));
      } else if (reads_b_in_place) {
        strip.b = b_ + part.origin.b + column;
      } else {
        pack_panel(part.origin.b, block, column, buffer);
        strip.b = buffer;
      }
      kernels_.multiply(strip);
    }
  }

  // Adds up the chains, and puts each sum in its place.
  void gather_staged() const {
    const int64_t count = output_count();
    context_.parallel_for(count / columns_, 2 * columns_ * chains_ + 20, [&](int64_t first, int64_t last) {
      const T* source = staged_ + first * columns_;
      for (int64_t row = first; row < last; ++row) {
        T* target = c_ + loops_.batch.offsets(row / rows_).c + loops_.rows.offsets(row % rows_).c;
        loops_.columns.for_each(0, columns_, [&](const Offsets& at) {
          T total = *source;
          for (int64_t chain = 1; chain < chains_; ++chain) total += source[chain * count];
          target[at.c] = canonical(total);
          ++source;
        });
      }
    });
  }

  KernelContext& context_;
  const ProductLoops& loops_;
  const StripKernels<T> kernels_;
  const int64_t rows_;
  const int64_t columns_;
  const int64_t terms_;
  const int64_t chains_;
  const int64_t block_terms_;
  const bool has_dense_b_;
  const T* a_;
  const T* const b_;
  T* const c_;
  const Epilogue* const epilogue_;
  bool fuses_epilogue_ = false;

  int64_t wanted_tasks_ = 1;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;

  const PaddedImage* padded_ = nullptr;  // set if each part copies its band of it into `bands_`
  T* bands_ = nullptr;
  int64_t band_size_ = 0;
  const T* packed_ = nullptr;
  T* staged_ = nullptr;  // [chain, batch, row, column], if the sums cannot be made in place
};

}  // namespace

template <class T>
void multiply_in_tiles(KernelContext& context, const ProductLoops& loops, const Factor& a, const Factor& b, T* c,
                       const Epilogue* epilogue) {
  TiledProduct<T>(context, loops, a, b, c, epilogue).run();
}

template void multiply_in_tiles(KernelContext&, const ProductLoops&, const Factor&, const Factor&, float*,
                                const Epilogue*);
template void multiply_in_tiles(KernelContext&, const ProductLoops&, const Factor&, const Factor&, double*,
                                const Epilogue*);

}  // namespace runnel::cpu
