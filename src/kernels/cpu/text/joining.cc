// Joining strings, and splitting them.
#include <algorithm>
#include <limits>

#include "base/number_text.h"
#include "geometry/text.h"
#include "kernels/cpu/array/movement.h"
#include "kernels/cpu/array/positions_by_id.h"
#include "kernels/cpu/text/each_string.h"

namespace runnel::cpu {
namespace {

// Sets `output` to piece(0) to piece(count - 1), with a separator between them.
template <class Piece>
void join_into(TString& output, int64_t count, std::string_view separator, Piece piece) {
  std::string text;
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) text += separator;
    text += piece(i);
  }
  output = text;
}

class StringJoin {
 public:
  explicit StringJoin(const Attrs& attrs) : separator_(attrs.get_string("separator")) {}

  void operator()(KernelContext& context) const {
    std::vector<PartialShape> shapes;
    for (int i = 0; i < context.input_count(); ++i) shapes.emplace_back(context.input(i).shape());
    const MutableTensorView output = context.allocate_output(0, joined_shape(shapes).dims());
    for (int64_t element = 0; element < output.size(); ++element) {
      join_into(output.data<TString>()[element], context.input_count(), separator_, [&](int64_t i) {
        const TensorView input = context.input(static_cast<int>(i));
        return input.data<TString>()[input.rank() == 0 ? 0 : element].view();
      });
    }
  }

 private:
  std::string separator_;
};

class ReduceJoin {
 public:
  explicit ReduceJoin(const Attrs& attrs)
      : separator_(attrs.get_string("separator")), keep_dims_(attrs.get_bool("keep_dims")) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const ReduceJoinPlan plan = plan_reduce_join(input.shape(), context.input(1).to_ints(), keep_dims_);
    const MutableTensorView output = context.allocate_output(0, plan.output_shape);
    if (input.size() == 0) return;
    const Dims input_strides = strides_of(input.shape());
    Dims shape;
    Dims strides;
    for (const int64_t axis : plan.axis_order) {
      shape.push_back(input.dim(static_cast<int>(axis)));
      strides.push_back(input_strides[axis]);
    }
    const int64_t count = input.size() / output.size();
    for (int64_t element = 0; element < output.size(); ++element) {
      join_into(output.data<TString>()[element], count, separator_, [&](int64_t i) {
        return input.data<TString>()[strided_offset(element * count + i, shape, strides)].view();
      });
    }
  }

 private:
  std::string separator_;
  bool keep_dims_;
};

template <class Split>
class NGrams {
 public:
  explicit NGrams(const Attrs& attrs)
      : separator_(attrs.get_string("separator")),
        left_pad_(attrs.get_string("left_pad")),
        right_pad_(attrs.get_string("right_pad")),
        widths_(attrs.get_ints("ngram_widths")),
        pad_width_(attrs.get_int("pad_width")),
        keeps_short_rows_(attrs.get_bool("preserve_short_sequences")) {
    for (const int64_t width : widths_)
      require(width > 0 && width <= INT32_MAX, "an n-gram cannot have the width ", width);
    require(pad_width_ <= INT32_MAX, "pad_width is too large");
  }

  void operator()(KernelContext& context) const {
    const auto tokens = context.input(0).require_rank(1, "data").values<TString>();
    const auto splits = context.input(1).require_rank(1, "data_splits").values<Split>();
    Split* output_splits = context.allocate_output(1, context.input(1).shape()).data<Split>();
    std::fill_n(output_splits, splits.size(), 0);
    // As in TensorFlow, a batch without any tokens has no n-grams, though an empty row beside others is padded.
    if (tokens.empty()) {
      context.allocate_output(0, {0});
      return;
    }
    require(
        !splits.empty() && splits.front() == 0 && splits.back() == std::ssize(tokens) && std::ranges::is_sorted(splits),
        "data_splits must rise from 0 to ", tokens.size(), ", the number of tokens");
    int64_t total = 0;
    for (size_t row = 1; row < splits.size(); ++row) {
      const int64_t length = splits[row] - splits[row - 1];
      for (const Window& window : windows(length)) total = checked_add(total, window.count(length));
      require(total <= std::numeric_limits<Split>::max(), "there are too many n-grams for the dtype of the splits");
      output_splits[row] = static_cast<Split>(total);
    }
    TString* output = context.allocate_output(0, {total}).data<TString>();
    for (size_t row = 1; row < splits.size(); ++row) {
      output = write_row(tokens.subspan(splits[row - 1], splits[row] - splits[row - 1]), output);
    }
  }

 private:
  struct Window {
    int64_t width;
    int64_t padding;  // on each side of the row

    int64_t count(int64_t length) const { return std::max<int64_t>(length + 2 * padding - width + 1, 0); }
  };

  // Those that fit a row of this length.
  std::vector<Window> windows(int64_t length) const {
    std::vector<Window> fitting;
    for (const int64_t width : widths_) {
      const Window window{width, pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1)};
      if (window.count(length) > 0) fitting.push_back(window);
    }
    if (fitting.empty() && keeps_short_rows_ && length > 0) {
      const int64_t padding = std::max<int64_t>(pad_width_, 0);
      fitting.push_back({length + 2 * padding, padding});
    }
    return fitting;
  }

  TString* write_row(std::span<const TString> tokens, TString* output) const {
    const int64_t length = std::ssize(tokens);
    for (const Window& window : windows(length)) {
      for (int64_t start = 0; start < window.count(length); ++start) {
        join_into(*output++, window.width, separator_, [&](int64_t i) -> std::string_view {
          const int64_t position = start + i - window.padding;
          if (position < 0) return left_pad_;
          return position < length ? tokens[position].view() : right_pad_;
        });
      }
    }
    return output;
  }

  std::string separator_;
  std::string left_pad_;
  std::string right_pad_;
  Dims widths_;
  int64_t pad_width_;  // negative for as much as each width allows
  bool keeps_short_rows_;
};

using Pieces = std::vector<std::string_view>;

// Writes, as a sparse tensor, the pieces that split(text, pieces) appends for each string.
template <class Split>
void split_strings(KernelContext& context, Split split) {
  const TensorView input = context.input(0).require_rank(1, "input");
  Pieces pieces;
  std::vector<int64_t> counts;
  for (const TString& text : input.values<TString>()) {
    const int64_t before = std::ssize(pieces);
    split(text.view(), pieces);
    counts.push_back(std::ssize(pieces) - before);
  }
  int64_t* indices = context.allocate_output(0, {std::ssize(pieces), 2}).data<int64_t>();
  for (int64_t row = 0; row < input.size(); ++row) {
    for (int64_t position = 0; position < counts[row]; ++position) {
      *indices++ = row;
      *indices++ = position;
    }
  }
  std::ranges::copy(pieces, context.allocate_output(1, {std::ssize(pieces)}).data<TString>());
  int64_t* shape = context.allocate_output(2, {2}).data<int64_t>();
  shape[0] = input.size();
  shape[1] = counts.empty() ? 0 : std::ranges::max(counts);
}

// Splits at each byte that the delimiter holds, or between all bytes if it is empty.
class StringSplit {
 public:
  explicit StringSplit(const Attrs& attrs) : skip_empty_(attrs.get_bool("skip_empty")) {}

  void operator()(KernelContext& context) const {
    const std::string_view delimiters = scalar_string(context, 1, "delimiter");
    split_strings(context, [&](std::string_view text, Pieces& pieces) {
      if (delimiters.empty() || text.empty()) {
        for (size_t i = 0; i < text.size(); ++i) pieces.push_back(text.substr(i, 1));
        return;
      }
      for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
        end = std::min(text.find_first_of(delimiters, start), text.size());
        if (end > start || !skip_empty_) pieces.push_back(text.substr(start, end - start));
      }
    });
  }

 private:
  bool skip_empty_;
};

// An empty separator stands for runs of white space. What follows the last allowed split is a piece, even if empty.
class StringSplitV2 {
 public:
  explicit StringSplitV2(const Attrs& attrs) : max_splits_(attrs.get_int("maxsplit")) {}

  void operator()(KernelContext& context) const {
    const std::string_view separator = scalar_string(context, 1, "sep");
    split_strings(context, [&](std::string_view text, Pieces& pieces) {
      const auto skip_whitespace = [&] {
        if (separator.empty()) text.remove_prefix(std::min(text.find_first_not_of(kWhitespace), text.size()));
      };
      for (int64_t splits = 0; splits != max_splits_; ++splits) {
        skip_whitespace();
        if (separator.empty() && text.empty()) return;
        const size_t end =
            separator.empty() ? std::min(text.find_first_of(kWhitespace), text.size()) : text.find(separator);
        if (end == std::string_view::npos) break;
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + separator.size());
        skip_whitespace();
      }
      pieces.push_back(text);
    });
  }

 private:
  int64_t max_splits_;
};

struct UnsortedSegmentJoin {
  explicit UnsortedSegmentJoin(const Attrs& attrs) : separator(attrs.get_string("separator")) {}

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const TensorView ids = context.input(1);
    require(ids.rank() <= input.rank() && input.shape().slice(0, ids.rank()) == ids.shape(),
            "the shape of the inputs, ", input.shape(), ", must start with that of segment_ids, ", ids.shape());
    const int64_t count = context.input(2).to_int("num_segments");
    const Dims row_shape = input.shape().slice(ids.rank());
    const MutableTensorView output = context.allocate_output(0, Dims{count}.append(row_shape));
    if (output.size() == 0) return;
    const PositionsById segments(context, wide_ints(context, ids), count, "segment id");
    const int64_t width = output.size() / count;
    for (int64_t i = 0; i < output.size(); ++i) {
      std::string text;
      std::string_view gap;
      for (const int64_t row : segments[i / width]) {
        text.append(gap).append(input.data<TString>()[row * width + i % width].view());
        gap = separator;
      }
      output.data<TString>()[i] = text;
    }
  }

  std::string separator;
};

}  // namespace

void register_string_join_kernels(KernelTable& table) {
  table.add_untyped<StringJoin>("StringJoin");
  table.add_untyped<ReduceJoin>("ReduceJoin");
  table.add<NGrams, IndexTypes>("StringNGrams").typed_by("Tsplits");
  table.add_untyped<StringSplit>("StringSplit");
  table.add_untyped<StringSplitV2>("StringSplitV2");
  table.add_untyped<UnsortedSegmentJoin>("UnsortedSegmentJoin");
}

}  // namespace runnel::cpu
