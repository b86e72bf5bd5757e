#include "client/cli/formats/table_header.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/cli/formats/cells.h"
#include "client/cli/formats/characters.h"
#include "client/cli/formats/table.h"

namespace warpstring::cli {
namespace {

constexpr size_t kMostHeaderCandidates = 20;
// How far below a line that may be a title a likelier header is looked for.
constexpr size_t kLinesBelowTitle = 4;

// A line near the top, read with one delimiter.
struct TopRow {
  size_t begin = 0;
  size_t end = 0;
  Dialect dialect;
  CellScanner::Fault fault = CellScanner::Fault::kNone;
  std::vector<std::string> names;
  size_t width = 0;      // Up to the last cell that is not empty.
  bool is_prose = true;  // A space follows each delimiter.
  bool follows_blank = false;
};

std::string FoldedHeader(std::string_view name) {
  std::string folded;
  FoldName(TrimBlanks(name), folded);
  return folded;
}

// The columns with exactly this name, or else those with another spelling of it.
std::vector<size_t> ColumnsNamed(const TopRow& row, const std::string& name) {
  const std::string folded = FoldedHeader(name);
  std::vector<size_t> exact;
  std::vector<size_t> loose;
  for (size_t column = 0; column < row.names.size(); ++column) {
    if (row.names[column] == name) exact.push_back(column);
    if (FoldedHeader(row.names[column]) == folded) loose.push_back(column);
  }
  return exact.empty() ? loose : exact;
}

class HeaderFinder {
 public:
  HeaderFinder(const FileStart& start, std::string_view delimiters, const InputOptions& options)
      : start_(start), delimiters_(delimiters), options_(options) {
    if (options.column.has_value() &&
        (!absl::SimpleAtoi(*options.column, &number_) || number_ == 0)) {
      number_ = 0;
      is_named_ = true;
    }
  }

  FoundLayout Find() {
    const bool is_given = options_.header_line.has_value() || options_.no_header;
    std::optional<TopRow> header;
    for (size_t most = is_given ? 1 : kMostHeaderCandidates; lines_.size() < most;) {
      if (!ReadLine()) break;
      if (lines_.size() == 1 && HasLoneCr()) return start_.Error(Latest().begin, kLoneCrFault);
      absl::StatusOr<std::optional<TopRow>> row = Choose(lines_.back());
      if (!row.ok()) return row.status();
      if (!row->has_value()) continue;
      const bool may_be_title =
          (*row)->width < 2 ||
          ((*row)->is_prose && (is_named_ || (header.has_value() && number_ < 2)));
      if (!may_be_title) return Finish(**row);
      if (header.has_value()) continue;
      header = *std::move(row);
      if (!is_given && number_ < 2) most = lines_.size() + kLinesBelowTitle;
    }
    if (needs_more_) return std::optional<Layout>();
    return header.has_value() ? Finish(*header) : NoHeader();
  }

 private:
  const TopRow& Latest() const { return lines_.back().front(); }

  std::string_view LineAt(size_t begin) const {
    const std::string_view rest = start_.bytes.substr(begin);
    return rest.substr(0, rest.find('\n'));
  }

  bool HasLoneCr() const {
    return TrimBlanks(LineAt(Latest().begin)).find('\r') != std::string_view::npos;
  }

  // Reads the next line that may be the header in every way. False if there is none yet.
  bool ReadLine() {
    const std::string blanks = " \t\r" + std::string(delimiters_);
    for (bool follows_blank = false; next_ < start_.bytes.size(); follows_blank = true) {
      const size_t begin = std::exchange(next_, next_ + LineAt(next_).size() + 1);
      ++line_;
      const bool is_wanted =
          options_.header_line.has_value()
              ? line_ == *options_.header_line
              : LineAt(begin).find_first_not_of(blanks) != std::string_view::npos;
      if (!is_wanted) continue;
      std::vector<TopRow>& readings = lines_.emplace_back();
      for (const char delimiter : delimiters_) {
        readings.push_back(Split(begin, delimiter));
        readings.back().follows_blank = follows_blank;
        needs_more_ |=
            !start_.is_complete && readings.back().fault == CellScanner::Fault::kOpenQuote;
      }
      if (readings.front().fault == CellScanner::Fault::kNone) next_ = readings.front().end;
      return !needs_more_;
    }
    needs_more_ = !start_.is_complete;
    return false;
  }

  TopRow Split(size_t begin, char delimiter) const {
    TopRow row = {.begin = begin, .dialect = {delimiter, !options_.no_quotes}};
    CellScanner scanner(start_.bytes.substr(begin), row.dialect);
    while (const std::optional<std::string_view> cell = scanner.Next()) {
      std::string unquoted;
      row.names.emplace_back(row.dialect.TextOf(*cell, unquoted));
      if (row.names.back().empty()) continue;
      row.width = row.names.size();
      if (row.width > 1 && !cell->starts_with(' ')) row.is_prose = false;
    }
    row.end = begin + scanner.row().size();
    row.fault = scanner.fault();
    return row;
  }

  // The one reading of a line that could be the header, if there is any.
  absl::StatusOr<std::optional<TopRow>> Choose(const std::vector<TopRow>& readings) const {
    const TopRow* whole = nullptr;
    std::vector<const TopRow*> split;
    for (const TopRow& row : readings) {
      if (row.fault != CellScanner::Fault::kNone) continue;
      if (is_named_ && ColumnsNamed(row, *options_.column).empty()) continue;
      // Other delimiters are common in the text of cells, but tabs are not.
      if (row.names.size() > 1 && row.dialect.delimiter == '\t') return std::optional(row);
      if (row.names.size() > 1) split.push_back(&row);
      if (whole == nullptr) whole = &row;
    }
    if (split.size() > 1) {
      return start_.Error(
          whole->begin, absl::StrCat("both ", QuoteName({&split[0]->dialect.delimiter, 1}), " and ",
                                     QuoteName({&split[1]->dialect.delimiter, 1}),
                                     " could separate the cells; say which with --delimiter"));
    }
    if (whole == nullptr) return std::optional<TopRow>();
    // A list of names would match the whole line, as read with a delimiter that it lacks.
    const TopRow& widest = *std::ranges::max_element(readings, {}, &TopRow::width);
    if (split.empty() && is_named_ && widest.width > 1 && !widest.is_prose) return NoColumn(widest);
    return std::optional(split.empty() ? *whole : *split.front());
  }

  // Whatever is taken for a title is not worked on, so it must not be part of the table.
  absl::Status CheckTitle(const TopRow& header) const {
    // One line such as "Exported,2024-05-01" may stand apart, above a table of two columns.
    bool excuses_one = header.follows_blank && header.width <= 2;
    for (const std::vector<TopRow>& readings : lines_) {
      const TopRow& row = readings[delimiters_.find(header.dialect.delimiter)];
      if (row.begin >= header.begin) break;
      const bool is_like_row = row.width >= std::max<size_t>(header.width, 2) &&
                               (!row.is_prose || header.is_prose) &&
                               !std::exchange(excuses_one, false);
      // Any line has a first column.
      if (!is_like_row && (is_named_ || number_ >= 2)) continue;
      return start_.Error(
          row.begin,
          absl::StrCat("the header could be this line, which has ", QuoteNames(row.names),
                       ", or line ", 1 + CountLines(start_.bytes.substr(0, header.begin)),
                       is_named_ ? ", which has " + QuoteName(*options_.column) : "",
                       "; say which with --header-line"));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> ColumnOf(const TopRow& header) const {
    if (!options_.column.has_value()) {
      if (header.names.size() == 1) return size_t{0};
      return start_.Error(header.begin, "pick one with --column: " + QuoteNames(header.names));
    }
    const std::vector<size_t> named =
        options_.no_header ? std::vector<size_t>() : ColumnsNamed(header, *options_.column);
    if (named.size() == 1) return named.front();
    if (named.size() > 1) {
      return start_.Error(
          header.begin,
          absl::StrCat("columns ", named[0] + 1, " and ", named[1] + 1, " are both called ",
                       QuoteName(*options_.column), "; give --column the number of one"));
    }
    if (number_ > 0 && number_ <= header.names.size()) return size_t{number_ - 1};
    return NoColumn(header);
  }

  FoundLayout Finish(const TopRow& header) const {
    if (absl::Status status = CheckTitle(header); !status.ok()) return status;
    const absl::StatusOr<size_t> column = ColumnOf(header);
    if (!column.ok()) return column.status();
    TableShape shape = {
        .dialect = header.dialect, .column = *column, .allow_formulas = options_.allow_formulas};
    if (!options_.no_header) {
      shape.may_lack_header = number_ > 0 && !options_.header_line.has_value() &&
                              ColumnsNamed(header, options_.column.value_or("")).empty();
      for (const std::string& name : header.names) shape.names.push_back(FoldedHeader(name));
    }
    return std::optional(
        Layout{MakeTableFormat(std::move(shape)), options_.no_header ? 0 : header.end});
  }

  absl::Status NoColumn(const TopRow& row) const {
    return start_.Error(
        row.begin, absl::StrCat("there is no column ", QuoteName(options_.column.value_or("1")),
                                "; this line has ", QuoteNames(row.names)));
  }

  // Shows the line that looks most like a header.
  FoundLayout NoHeader() const {
    if (lines_.empty()) return start_.Error(start_.bytes.size(), "the file ends before a header");
    const TopRow* likeliest = nullptr;
    for (const std::vector<TopRow>& readings : lines_) {
      for (const TopRow& row : readings) {
        if (row.fault != CellScanner::Fault::kNone) continue;
        if (likeliest == nullptr || row.width > likeliest->width) likeliest = &row;
      }
      if (likeliest == nullptr) {
        return start_.Error(readings.front().begin, DescribeFault(readings.front().fault));
      }
      if (likeliest->width > 1 && !likeliest->is_prose) return NoColumn(*likeliest);
    }
    return NoColumn(*std::ranges::max_element(lines_.front(), {}, &TopRow::width));
  }

  const FileStart& start_;
  std::string_view delimiters_;
  const InputOptions& options_;
  bool is_named_ = false;
  uint32_t number_ = 0;  // Of the column, if that is how it is given.

  std::vector<std::vector<TopRow>> lines_;  // Each has a reading for each delimiter.
  size_t next_ = 0;
  int64_t line_ = 0;
  bool needs_more_ = false;
};

}  // namespace

FoundLayout FindTable(const FileStart& start, std::string_view delimiters,
                      const InputOptions& options) {
  return HeaderFinder(start, delimiters, options).Find();
}

}  // namespace warpstring::cli
