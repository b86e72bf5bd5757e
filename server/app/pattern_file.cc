#include "server/app/pattern_file.h"

#include <nlohmann/json.hpp>
#include <set>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "google/protobuf/util/json_util.h"
#include "kernels/core/error.h"
#include "server/rpc/codecs/patterns.h"
#include "server/rpc/message_checks.h"

namespace warpstring {
namespace {

using Json = nlohmann::json;

// Versions of protobuf differ in what they let pass as JSON, so a strict parser goes first.
absl::StatusOr<std::string> StrictJson(const std::string& text) {
  std::set<std::string> keys;
  absl::Status status;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 2) {
      status.Update(absl::InvalidArgumentError("it nests deeper than a Patterns message"));
      return false;
    }
    if (event == Json::parse_event_t::key && !keys.insert(value.get<std::string>()).second) {
      status.Update(absl::InvalidArgumentError(absl::StrCat(value.dump(), " is given twice")));
    }
    return true;
  };
  try {
    const Json object = Json::parse(text, check);
    WS_RETURN_IF_ERROR(status);
    if (object.is_object()) return object.dump();
    return absl::InvalidArgumentError(R"(it must hold an object, such as {"literals": ["a"]})");
  } catch (const Json::exception& error) {
    // Leaves out the library's tag, and its quote of the file, where patterns may be secret.
    absl::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);
    return absl::InvalidArgumentError(
        absl::StrCat("it is not JSON: ", cause.substr(0, cause.find("; last read"))));
  }
}

}  // namespace

absl::StatusOr<PatternSpec> ParsePatternFile(const std::string& text) {
  const absl::StatusOr<std::string> json = StrictJson(text);
  if (!json.ok()) return json.status();
  v1::Patterns patterns;
  if (const auto status = google::protobuf::util::JsonStringToMessage(*json, &patterns);
      !status.ok()) {
    return absl::InvalidArgumentError("it is not a Patterns message: " +
                                      std::string(status.message()));
  }
  WS_RETURN_IF_ERROR(CheckAllKnown(patterns));
  if (!patterns.id().empty() || !patterns.name().empty()) {
    return absl::InvalidArgumentError("leave out id and name: the file's name is the set's");
  }
  absl::StatusOr<PatternSource> source = DecodePatterns(patterns);
  if (source.ok()) return std::get<PatternSpec>(*std::move(source));
  return WithPatternIndex(source.status());
}

absl::Status WithPatternIndex(const absl::Status& status) {
  const auto index = ContextOf(status).index;
  if (!index) return status;
  return absl::InvalidArgumentError(absl::StrCat("at index ", *index, ": ", status.message()));
}

}  // namespace warpstring
