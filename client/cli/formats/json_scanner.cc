#include "client/cli/formats/json_scanner.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/formats/characters.h"
#include "client/cli/formats/json_string.h"

namespace warpstring::cli {
namespace {

constexpr int kMostJsonDepth = 256;

// What is left of the path at a value, in one spelling. Each part is led by a dot, so nothing is
// left at the value itself.
using PathRest = std::optional<std::string_view>;

PathRest StepInto(const PathRest& rest, std::string_view key) {
  if (!rest.has_value() || rest->empty() || !rest->substr(1).starts_with(key)) return std::nullopt;
  const std::string_view after = rest->substr(1 + key.size());
  return after.empty() || after.front() == '.' ? PathRest(after) : std::nullopt;
}

class JsonLineScanner {
 public:
  JsonLineScanner(std::string_view line, std::vector<std::string>* keys)
      : line_(line), keys_(keys) {}

  JsonField Find(const JsonPath& path) {
    SkipSpace();
    const bool is_record = Peek() == '{' || Peek() == '[';
    if (!is_record || !Value({path.exact, path.folded}, 0) || at_ < line_.size()) {
      return {.fault = Fault()};
    }
    const Hits& hits = hits_[hits_[0].count > 0 ? 0 : 1];
    if (hits.count <= 1) return {.value = hits.value};
    return {.fault = "the record has " + QuoteName(path.exact.substr(1)) + " more than once"};
  }

 private:
  using Rests = std::array<PathRest, 2>;  // Exact and folded.
  struct Hits {
    std::string_view value;
    int count = 0;
  };

  std::string Fault() const {
    if (is_too_deep_) return absl::StrCat("the JSON is nested over ", kMostJsonDepth, " deep");
    if (at_ < line_.size()) {
      return absl::StrCat("this is not a JSON object: ", QuoteName(line_.substr(at_, 1)),
                          " is out of place at byte ", at_ + 1);
    }
    return "the line ends within a JSON value; if records span lines, `jq -c` puts each on one";
  }

  char Peek() const { return at_ < line_.size() ? line_[at_] : '\0'; }

  void SkipSpace() {
    while (Peek() == ' ' || Peek() == '\t' || Peek() == '\r' || Peek() == '\n') ++at_;
  }

  bool Take(char byte) {
    if (Peek() != byte) return false;
    ++at_;
    return true;
  }

  bool TakeToken(char byte) {
    const bool is_there = Take(byte);
    SkipSpace();
    return is_there;
  }

  bool Digits() {
    const size_t start = at_;
    while (absl::ascii_isdigit(Peek())) ++at_;
    return at_ > start;
  }

  bool Value(const Rests& rests, int depth) {
    is_too_deep_ = depth > kMostJsonDepth;
    const size_t start = at_;
    const bool is_container = Peek() == '{' || Peek() == '[';
    if (is_too_deep_ || !(is_container ? Container(rests, depth) : Scalar())) return false;
    for (size_t i = 0; i < rests.size(); ++i) {
      if (!rests[i].has_value() || !rests[i]->empty()) continue;
      hits_[i].value = line_.substr(start, at_ - start);
      ++hits_[i].count;
    }
    SkipSpace();
    return true;
  }

  bool Container(const Rests& rests, int depth) {
    const bool is_object = Peek() == '{';
    const char close = is_object ? '}' : ']';
    TakeToken(Peek());
    if (Take(close)) return true;
    const bool is_on_path = rests[0].has_value() || rests[1].has_value();
    size_t index = 0;
    do {
      const size_t start = at_;
      if (is_object && !String()) return false;
      Rests inner;
      if (is_on_path) {
        key_.clear();
        if (!is_object) absl::StrAppend(&key_, index++);
        const std::string_view key =
            is_object ? UnescapeJson(line_.substr(start + 1, at_ - start - 2), key_).value_or("")
                      : std::string_view(key_);
        if (keys_ != nullptr && depth == 0) keys_->emplace_back(key);
        FoldName(key, folded_key_);
        inner = {StepInto(rests[0], key), StepInto(rests[1], folded_key_)};
      }
      SkipSpace();
      if ((is_object && !TakeToken(':')) || !Value(inner, depth + 1)) return false;
    } while (TakeToken(','));
    return Take(close);
  }

  bool String() {
    if (!Take('"')) return false;
    while ((at_ = std::min(line_.find('"', at_), line_.size())) < line_.size()) {
      const size_t slashes = at_ - 1 - line_.find_last_not_of('\\', at_ - 1);
      ++at_;
      if (slashes % 2 == 0) return true;
    }
    return false;
  }

  bool Scalar() {
    if (Peek() == '"') return String();
    // Python writes the last three, though JSON has no such thing.
    for (const std::string_view word : {"null", "true", "false", "NaN", "Infinity", "-Infinity"}) {
      if (!line_.substr(at_).starts_with(word)) continue;
      at_ += word.size();
      return true;
    }
    Take('-');
    if (!Digits() || (Take('.') && !Digits())) return false;
    if (!Take('e') && !Take('E')) return true;
    if (!Take('+')) Take('-');
    return Digits();
  }

  std::string_view line_;
  std::vector<std::string>* keys_;
  size_t at_ = 0;
  bool is_too_deep_ = false;
  std::array<Hits, 2> hits_;
  std::string key_;
  std::string folded_key_;
};

}  // namespace

JsonPath::JsonPath(std::string_view path) : exact("." + std::string(path)) {
  FoldName(exact, folded);
}

JsonField FindJsonField(std::string_view line, const JsonPath& path,
                        std::vector<std::string>* keys) {
  return JsonLineScanner(line, keys).Find(path);
}

}  // namespace warpstring::cli
