#include "client/cli/formats/table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/formats/characters.h"

namespace warpstring::cli {
namespace {

// What may follow a sign: digits with separators, and an exponent or a percent sign.
bool IsPlainNumber(std::string_view text) {
  const auto skip = [&text](std::string_view set) {
    const size_t size = std::min(text.find_first_not_of(set), text.size());
    text.remove_prefix(size);
    return size;
  };
  if (skip("0123456789.,") == 0) return text.empty();
  if (skip("eE") > 0 && (skip("+-") > 1 || skip("0123456789") == 0)) return false;
  return text.empty() || text == "%";
}

// From 0 for text up to 3. A change that raises this has made a formula, or a likelier one.
int FormulaRank(std::string_view text) {
  // Some spreadsheets drop these before they look.
  const size_t start = text.find_first_not_of("\t\r\n");
  if (start == std::string_view::npos) return 0;
  const char first = text[start];
  const bool is_sign = first == '+' || first == '-';
  if (first != '=' && first != '@' && (!is_sign || IsPlainNumber(text.substr(start + 1)))) return 0;
  if (start > 0) return 1;
  return first == '=' ? 3 : 2;
}

class TableFormat : public RecordFormat {
 public:
  explicit TableFormat(TableShape shape) : shape_(std::move(shape)) {}

  size_t WholeRecords(std::string_view bytes) const override {
    return shape_.dialect.WholeRows(bytes);
  }
  bool HasOneLineRecords() const override { return !shape_.dialect.has_quotes; }

  Reading Read(std::string_view records, std::string& texts) const override {
    Reading reading;
    CellScanner scanner(records, shape_.dialect);
    size_t cells = 0;
    size_t width = 0;  // Up to the last cell that is not empty.
    bool may_hide_rows = false;
    while (const std::optional<std::string_view> cell = scanner.Next()) {
      may_hide_rows |= MayHideRows(*cell);
      if (cells++ == shape_.column) reading.record.field = *cell;
      if (cell->size() > (shape_.dialect.IsQuoted(*cell) ? 2U : 0U)) width = cells;
    }
    reading.record.bytes = scanner.row();
    const size_t columns = shape_.names.size();
    if (scanner.fault() != CellScanner::Fault::kNone) {
      reading.fault = DescribeFault(scanner.fault());
    } else if (IsBlank(reading.record, cells, width)) {
      reading.is_blank = true;
    } else if (columns > 0 && width > columns) {
      reading.fault = absl::StrCat("the row has ", cells, " cells and the header ", columns,
                                   "; a cell that holds ",
                                   QuoteName({&shape_.dialect.delimiter, 1}), " needs quotes");
    } else {
      if (cells < std::max(columns, shape_.column + 1)) {
        reading.doubt =
            absl::StrCat("the row has only ", cells, " of ", std::max(columns, shape_.column + 1),
                         " cells; here and in later such rows, the last count as missing");
      } else if (columns > 0 && cells > columns) {
        reading.doubt = absl::StrCat("the row has ", cells, " cells and the header ", columns,
                                     "; here and in later such rows, the last are empty and count "
                                     "as spare, so a cell that lacks its quotes shifts the rest");
      } else if (may_hide_rows) {
        reading.doubt =
            "a quoted cell holds both a tab and a line break; if quotes are plain text in this "
            "file, add --no-quotes";
      }
      reading.record.text = shape_.dialect.TextOf(reading.record.field, texts);
    }
    return reading;
  }

  Writing Write(const Record& record, std::string_view text, std::string& out) const override {
    if (text == record.text) {
      out += record.bytes;
      return {};
    }
    const Dialect& dialect = shape_.dialect;
    const bool would_split = std::ranges::any_of(
        text, [&](char byte) { return byte == dialect.delimiter || byte == '\n' || byte == '\r'; });
    if (would_split && !dialect.has_quotes) {
      return {.fault =
                  "the result holds a delimiter or a line break, which --no-quotes cannot write"};
    }
    const bool is_guarded = !shape_.allow_formulas && FormulaRank(text) > FormulaRank(record.text);
    out += record.Before();
    if (dialect.has_quotes && (would_split || NeedsQuotes(record, text))) {
      out += is_guarded ? "\"'" : "\"";
      for (size_t quote = 0; (quote = text.find('"')) != std::string_view::npos;) {
        out.append(text.substr(0, quote + 1)).append("\"");
        text.remove_prefix(quote + 1);
      }
      out.append(text).append("\"");
    } else {
      out.append(is_guarded ? "'" : "").append(text);
    }
    out += record.After();
    if (!is_guarded) return {};
    return {.doubt =
                "a spreadsheet would run the changed cell as a formula, so it and later such "
                "cells start with ' to stay text; --allow-formulas turns this off"};
  }

  std::string Kind() const override {
    return absl::StrCat("table", std::string(1, shape_.dialect.delimiter),
                        absl::StrJoin(shape_.names, "\n"));
  }

  std::string_view EndlessRecordHint() const override {
    return shape_.dialect.has_quotes ? "; a quote may never be closed" : "";
  }

  std::string_view HeadDoubt() const override {
    return shape_.may_lack_header ? "this line is taken for the header and left alone; give "
                                    "--header-line if it is one, or --no-header"
                                  : "";
  }

 private:
  // TSV is often written without quoting, and two stray quotes then join the rows between them.
  bool MayHideRows(std::string_view cell) const {
    return Delimiter() == '\t' && shape_.dialect.IsQuoted(cell) &&
           cell.find('\t') != std::string_view::npos && cell.find('\n') != std::string_view::npos;
  }

  // In a table of one column, "" and spaces are values.
  bool IsBlank(const Record& record, size_t cells, size_t width) const {
    if (cells > 1) return width == 0;
    if (shape_.names.size() <= 1 && shape_.column == 0) return record.field.empty();
    return width == 0 || TrimBlanks(record.bytes).empty();
  }

  bool NeedsQuotes(const Record& record, std::string_view text) const {
    if (shape_.dialect.IsQuoted(record.field)) return true;
    // A cell that is all of its row would leave a blank line.
    const bool is_alone = record.Before().empty() && !record.After().starts_with(Delimiter());
    if (is_alone && TrimBlanks(text).empty()) return true;
    // Many readers of TSV know no quotes, and all agree on those inside a bare cell.
    return Delimiter() == '\t' ? text.starts_with('"') : text.find('"') != std::string_view::npos;
  }

  char Delimiter() const { return shape_.dialect.delimiter; }

  TableShape shape_;
};

}  // namespace

std::unique_ptr<RecordFormat> MakeTableFormat(TableShape shape) {
  return std::make_unique<TableFormat>(std::move(shape));
}

}  // namespace warpstring::cli
