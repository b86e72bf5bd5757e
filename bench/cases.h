#pragma once

// What kernel-bench and scheduler-bench share. Each reads cases from standard input, a JSON object
// a line, and prints an object for each, so that one start serves a whole run:
//
//   {"work": "search", "words": "words.txt", "text": "text.txt", "layout": "lines"}
//
// The works "regex matches", "regex pairs", "regex groups", "regex first groups", "regex replace",
// "regex rewrite" and "regex pseudonym" take "regexes" in place of "words".
// "minimizers" may have a "window" and a "span", and "minhash" a "band_size" and "of_words".
// A layout is "lines", the size of each row, "one row" or "half in one row".

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/input.h"
#include "kernels/hash/hash.h"
#include "kernels/pipeline/pipeline.h"
#include "kernels/regex/regex.h"
#include "kernels/search/search.h"

namespace warpstring::bench {

using Json = nlohmann::json;

inline void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

template <typename T>
T Take(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

struct Work {
  StepPtr step;  // Null unless the work is a transform.
  StagePtr stage;

  std::shared_ptr<const Operation> MakeOperation() const;
};

inline constexpr int32_t kBandSize = 13;

std::optional<HashAlgorithm> HashNamed(const std::string& name);

// Leftmost-longest.
std::shared_ptr<const LiteralSet> CompileWords(const std::vector<std::string>& words);
std::shared_ptr<const RegexSet> CompileRules(const std::vector<std::string>& regexes);

// The files and compiled patterns that cases name, each loaded once.
class Materials {
 public:
  Work WorkOf(const Json& request);
  const std::string& TextOf(const Json& request);
  // Lines are not yet split.
  Input InputOf(const Json& request);

 private:
  std::map<std::string, std::string> texts_;
  std::map<std::string, Column> offsets_;
  std::map<std::string, std::shared_ptr<const LiteralSet>> sets_;
  std::map<std::string, std::shared_ptr<const RegexSet>> regex_sets_;
};

// The whole of main(). A case that throws is answered with {"error": ...}.
int ServeCases(std::string_view program, int argc, char** argv,
               const std::function<Json(const Json&)>& measure);

}  // namespace warpstring::bench
