// Records of comma-separated values (RFC 4180).
#include <algorithm>
#include <vector>

#include "base/number_text.h"
#include "base/tensor.h"
#include "kernels/cpu/text/each_string.h"

namespace runnel::cpu {
namespace {

// Removes a quoted field from the start of `rest`, and gives its text.
std::string take_quoted(std::string_view& rest) {
  std::string text;
  while (true) {
    const size_t close = rest.find('"', 1);
    require(close != std::string_view::npos, "a quoted field has no closing quote");
    text += rest.substr(1, close - 1);
    rest.remove_prefix(close + 1);
    if (!rest.starts_with('"')) return text;
    text += '"';
  }
}

class DecodeCsv {
 public:
  explicit DecodeCsv(const Attrs& attrs)
      : delimiter_(attrs.get_string("field_delim")),
        missing_(attrs.get_string("na_value")),
        selected_(attrs.get_ints("select_cols")),
        uses_quotes_(attrs.get_bool("use_quote_delim")) {
    require(delimiter_.size() == 1, "field_delim must be one character, but is '", delimiter_, "'");
    for (int i = 0; i < selected_.size(); ++i) {
      require(selected_[i] > (i > 0 ? selected_[i - 1] : -1), "select_cols must rise from 0 or more: ", selected_);
    }
  }

  void operator()(KernelContext& context) const {
    const TensorView records = context.input(0);
    std::vector<MutableTensorView> columns;
    for (int column = 0; column < context.output_count(); ++column) {
      require(context.input(column + 1).size() <= 1, "field ", column, " has more than one default");
      columns.push_back(context.allocate_output(column, records.shape()));
    }
    for (int64_t row = 0; row < records.size(); ++row) {
      try {
        const std::vector<std::string> fields = fields_of(records.data<TString>()[row].view());
        require(fields.size() == columns.size(), "expected ", columns.size(), " fields, but found ", fields.size());
        for (int i = 0; i < std::ssize(fields); ++i) store(fields[i], context.input(i + 1), columns[i], row);
      } catch (const Error&) {
        rethrow_with_context(cat("record ", row));
      }
    }
  }

 private:
  std::string take_field(std::string_view& rest) const {
    if (uses_quotes_ && rest.starts_with('"')) return take_quoted(rest);
    const std::string_view field = rest.substr(0, rest.find(delimiter_));
    require(field.find_first_of(uses_quotes_ ? "\"\r\n" : "\r\n") == std::string_view::npos,
            "an unquoted field holds a quote or a line break");
    rest.remove_prefix(field.size());
    return std::string(field);
  }

  std::vector<std::string> fields_of(std::string_view rest) const {
    std::vector<std::string> fields;
    if (rest.empty()) return fields;
    for (int64_t column = 0;; ++column) {
      std::string field = take_field(rest);
      if (selected_.empty() || std::ranges::binary_search(selected_, column)) fields.push_back(std::move(field));
      if (rest.empty() || (!selected_.empty() && column == selected_.back())) return fields;
      require(rest.starts_with(delimiter_), "a quote within a quoted field must be doubled");
      rest.remove_prefix(1);
    }
  }

  void store(std::string_view field, const TensorView& fallback, const MutableTensorView& column, int64_t row) const {
    char* target = column.data<char>() + row * element_size(column.dtype());
    if (field.empty() || field == missing_) {
      require(fallback.size() == 1, "a field that has no default is missing");
      copy_elements(column.dtype(), fallback.raw(), target, 1);
    } else if (column.dtype() == DType::kString) {
      column.data<TString>()[row] = field;
    } else {
      parse_number(field, column.dtype(), target);
    }
  }

  std::string delimiter_;
  std::string missing_;
  Dims selected_;
  bool uses_quotes_;
};

}  // namespace

void register_csv_kernels(KernelTable& table) { table.add_untyped<DecodeCsv>("DecodeCSV"); }

}  // namespace runnel::cpu
