#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace warpstring::cli {

struct Dialect {
  bool IsQuoted(std::string_view cell) const { return has_quotes && cell.starts_with('"'); }

  // What a cell says. If it has doubled quotes, that is appended to `texts`.
  std::string_view TextOf(std::string_view cell, std::string& texts) const;

  // The size of the whole rows at the start of `bytes`.
  size_t WholeRows(std::string_view bytes) const;

  char delimiter = ',';
  bool has_quotes = true;
};

// Walks through the cells of the row that starts `bytes`.
class CellScanner {
 public:
  enum class Fault : uint8_t { kNone, kOpenQuote, kTextAfterQuote };

  CellScanner(std::string_view bytes, const Dialect& dialect) : bytes_(bytes), dialect_(dialect) {
    FindLineEnd();
  }

  // A cell as it is spelled, or nothing after the last one or at a fault.
  std::optional<std::string_view> Next();

  // Once Next has given nothing: the row with its ending, or up to the end of the line at fault.
  std::string_view row() const { return bytes_.substr(0, line_end_ + 1); }
  Fault fault() const { return fault_; }

 private:
  void FindLineEnd();

  std::string_view bytes_;
  Dialect dialect_;
  size_t at_ = 0;
  size_t text_end_ = 0;  // Before any CRs.
  size_t line_end_ = 0;
  bool has_ended_ = false;
  Fault fault_ = Fault::kNone;
};

std::string DescribeFault(CellScanner::Fault fault);

}  // namespace warpstring::cli
