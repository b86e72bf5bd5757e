#include "client/cli/formats/cells.h"

#include <algorithm>

namespace warpstring::cli {
namespace {

// Of the quote that closes the one at `open`, or npos.
size_t ClosingQuote(std::string_view bytes, size_t open) {
  size_t at = bytes.find('"', open + 1);
  while (at != std::string_view::npos && bytes.substr(at + 1).starts_with('"')) {
    at = bytes.find('"', at + 2);
  }
  return at;
}

}  // namespace

std::string_view Dialect::TextOf(std::string_view cell, std::string& texts) const {
  if (!IsQuoted(cell)) return cell;
  cell = cell.substr(1, cell.size() - 2);
  size_t quote = cell.find('"');
  if (quote == std::string_view::npos) return cell;
  const size_t start = texts.size();
  for (; quote != std::string_view::npos; quote = cell.find('"')) {
    texts += cell.substr(0, quote + 1);
    cell.remove_prefix(quote + 2);
  }
  texts += cell;
  return std::string_view(texts).substr(start);
}

// Leaps from quote to quote, since one thread does this for all.
size_t Dialect::WholeRows(std::string_view bytes) const {
  size_t whole = 0;
  for (size_t at = 0;;) {
    size_t open = has_quotes ? bytes.find('"', at) : std::string_view::npos;
    while (open != std::string_view::npos && open > 0 && bytes[open - 1] != delimiter &&
           bytes[open - 1] != '\n') {
      open = bytes.find('"', open + 1);
    }
    const size_t feed = bytes.substr(at, open - at).rfind('\n');
    if (feed != std::string_view::npos) whole = at + feed + 1;
    const size_t close = open == std::string_view::npos ? open : ClosingQuote(bytes, open);
    if (close == std::string_view::npos) return whole;
    at = close + 1;
  }
}

std::optional<std::string_view> CellScanner::Next() {
  if (has_ended_) return std::nullopt;
  const size_t start = at_;
  const bool is_quoted = dialect_.IsQuoted(bytes_.substr(start));
  if (is_quoted) {
    const size_t close = ClosingQuote(bytes_, start);
    if (close == std::string_view::npos) {
      fault_ = Fault::kOpenQuote;
      has_ended_ = true;
      return std::nullopt;
    }
    at_ = close + 1;
    if (at_ > line_end_) FindLineEnd();
  }
  const std::string_view rest = bytes_.substr(at_, text_end_ - at_);
  const size_t size = std::min(rest.find(dialect_.delimiter), rest.size());
  has_ended_ = size == rest.size();
  if (is_quoted && size > 0) {
    fault_ = Fault::kTextAfterQuote;
    has_ended_ = true;
    return std::nullopt;
  }
  at_ += size + 1;
  return bytes_.substr(start, at_ - 1 - start);
}

// Python's csv on Windows ends rows in CR CR LF unless its file was opened with care.
void CellScanner::FindLineEnd() {
  line_end_ = std::min(bytes_.find('\n', at_), bytes_.size());
  text_end_ = line_end_;
  while (text_end_ > at_ && bytes_[text_end_ - 1] == '\r') --text_end_;
}

std::string DescribeFault(CellScanner::Fault fault) {
  return std::string(fault == CellScanner::Fault::kOpenQuote ? "a quote is never closed"
                                                             : "text follows a closing quote") +
         "; if quotes are plain text in this file, add --no-quotes";
}

}  // namespace warpstring::cli
