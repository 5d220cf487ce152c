#include "cli/data/csv_rows.h"

#include <algorithm>
#include <stdexcept>

namespace runnel::cli {
namespace {

class RowReader {
 public:
  RowReader(std::string_view text, Dialect dialect)
      : rest_(text),
        dialect_(dialect),
        blanks_(dialect.separator == '\t' ? " " : " \t"),
        cell_ends_{'\n', dialect.separator, dialect.separator == ' ' ? '\t' : '\n'} {}

  bool done() const { return rest_.empty(); }

  Row next() {
    Row row{line_};
    skip_blanks();
    if (is_comment()) take_up_to(rest_.find('\n'));
    do {
      const bool is_quoted = take('"');
      std::string cell = is_quoted ? quoted_text() : "";
      const std::string_view plain = take_up_to(rest_.find_first_of(cell_ends_));
      cell += plain.substr(0, plain.find_last_not_of(blanks_) + 1);
      if (is_quoted || !cell.empty()) row.filled = row.cells.size() + 1;
      row.cells.push_back(std::move(cell));
    } while (take_separator());
    take('\n');
    ++line_;
    return row;
  }

 private:
  // Not a spreadsheet's "#N/A" or "#DIV/0!", which stand where a value is missing.
  bool is_comment() const {
    return dialect_.has_comments && rest_.starts_with('#') && !(rest_.size() > 1 && rest_[1] >= 'A' && rest_[1] <= 'Z');
  }

  bool take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  std::string_view take_up_to(size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  void skip_blanks() { take_up_to(rest_.find_first_not_of(blanks_)); }

  bool take_separator() {
    if (rest_.empty() || rest_[0] == '\n') return false;
    rest_.remove_prefix(1);
    skip_blanks();
    return true;
  }

  std::string quoted_text() {
    std::string text;
    while (true) {
      text += take_up_to(rest_.find('"'));
      if (!take('"')) throw std::runtime_error("the quote that opens in line " + std::to_string(line_) + " never ends");
      if (!take('"')) break;
      text += '"';
    }
    line_ += std::ranges::count(text, '\n');
    return text;
  }

  std::string_view rest_;
  Dialect dialect_;
  std::string_view blanks_;
  std::string cell_ends_;
  size_t line_ = 1;
};

}  // namespace

std::vector<Row> split_rows(std::string_view text, Dialect dialect, size_t most_rows) {
  std::vector<Row> rows;
  for (RowReader reader(text, dialect); !reader.done() && rows.size() < most_rows;) {
    if (Row row = reader.next(); row.filled > 0) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace runnel::cli
