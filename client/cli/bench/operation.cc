#include "client/cli/bench/operation.h"

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "client/cli/query.h"
#include "client/cli/requests.h"
#include "client/cli/steps.h"

namespace warpstring::cli::bench {
namespace {

// Calls take turns among the replicas behind a name, so this many in a row reach them all.
constexpr int kMaxReplicas = 64;
constexpr size_t kSetIdBytes = 64;

// From "row-counts" to "ROW_COUNTS".
std::string EnumName(const std::string& word) {
  return absl::StrReplaceAll(absl::AsciiStrToUpper(word), {{"-", "_"}});
}

absl::Status SetPatterns(const Arguments& arguments, v1::Patterns& patterns) {
  const std::optional<std::string>& kind_name = arguments.bench->match_kind;
  if (arguments.set_name.has_value()) {
    if (kind_name.has_value()) {
      return absl::InvalidArgumentError("--match-kind cannot go with --set, which has its own");
    }
    patterns.set_name(*arguments.set_name);
    return absl::OkStatus();
  }
  v1::MatchKind kind = v1::MATCH_KIND_UNSPECIFIED;
  if (kind_name.has_value() && !v1::MatchKind_Parse("MATCH_KIND_" + EnumName(*kind_name), &kind)) {
    return absl::InvalidArgumentError(
        "--match-kind must be leftmost-longest, leftmost-first or overlapping, not '" + *kind_name +
        "'");
  }
  const absl::StatusOr<Query> query = Query::Create(arguments);
  if (!query.ok()) return query.status();
  if (query->list().matches_every_line) {
    return absl::InvalidArgumentError("bench cannot search for an empty pattern");
  }
  patterns = query->Message();
  patterns.set_match_kind(kind);
  return absl::OkStatus();
}

absl::StatusOr<v1::SearchRequest> MakeSearchRequest(const Arguments& arguments) {
  const bool groups = arguments.command == Command::kExtract;
  const std::string report_name =
      arguments.bench->report.value_or(groups ? "first-pattern" : "matches");
  v1::Report report = v1::REPORT_MATCHES;
  if (!v1::Report_Parse("REPORT_" + EnumName(report_name), &report)) {
    return absl::InvalidArgumentError(
        "--report must be matches, rows, row-patterns, first-pattern, row-counts or "
        "pattern-counts, not '" +
        report_name + "'");
  }
  v1::SearchRequest request;
  request.set_report(report);
  request.set_groups(groups);
  if (absl::Status status = SetPatterns(arguments, *request.mutable_patterns()); !status.ok()) {
    return status;
  }
  return request;
}

template <typename Request>
absl::Status Store(absl::StatusOr<Request> request, Request& place) {
  if (!request.ok()) return request.status();
  place = *std::move(request);
  return absl::OkStatus();
}

absl::Status AddReplaceStep(const Arguments& arguments, v1::TransformRequest& request) {
  const absl::StatusOr<Query> query = Query::Create(arguments);
  if (!query.ok()) return query.status();
  v1::Step& step = *request.add_steps();
  absl::Status status = Store(MakeReplaceStep(arguments, query->list()), step);
  *step.mutable_replace()->mutable_patterns() = query->Message();
  return status;
}

// Null if the operation has none.
v1::Patterns* PatternsOf(Operation& operation) {
  if (operation.has_search()) return operation.mutable_search()->mutable_patterns();
  if (operation.transform().steps().empty()) return nullptr;
  v1::Step& last = *operation.mutable_transform()->mutable_steps()->rbegin();
  return last.has_replace() ? last.mutable_replace()->mutable_patterns() : nullptr;
}

absl::Status SetOptions(const Arguments& arguments, Operation& operation) {
  if (arguments.command == Command::kSearch || arguments.command == Command::kExtract) {
    return Store(MakeSearchRequest(arguments), *operation.mutable_search());
  }
  if (arguments.bench->report.has_value() || arguments.bench->match_kind.has_value()) {
    return absl::InvalidArgumentError("--report and --match-kind are only for search and extract");
  }
  if (arguments.command == Command::kHash) {
    return Store(MakeHashRequest(arguments), *operation.mutable_hash());
  }
  if (arguments.command == Command::kWindows) {
    return Store(MakeWindowsRequest(arguments), *operation.mutable_hash_windows());
  }
  if (arguments.command == Command::kMinHash) {
    return Store(MakeMinHashRequest(arguments), *operation.mutable_min_hash());
  }
  if (arguments.command == Command::kNearest) {
    return Store(MakeNearestRequest(arguments), *operation.mutable_nearest());
  }
  operation.mutable_transform();
  return absl::OkStatus();
}

absl::Status AskEveryReplica(const v1::Patterns& patterns, const Client& client) {
  v1::SearchRequest request;
  *request.mutable_patterns() = patterns;
  absl::Status status;
  for (int i = 0; i < kMaxReplicas && status.ok(); ++i) status = client.Search(request).status();
  return status;
}

}  // namespace

absl::StatusOr<Operation> MakeOperation(const Arguments& arguments) {
  Operation operation;
  if (absl::Status status = SetOptions(arguments, operation); !status.ok()) return status;
  for (const std::string& text : arguments.steps) {
    const absl::StatusOr<v1::Step> step = ParseStep(text);
    if (!step.ok()) return step.status();
    Visit(operation, operation, [&](auto& request) { *request.add_steps() = *step; });
  }
  if (arguments.command == Command::kReplace) {
    absl::Status status = AddReplaceStep(arguments, *operation.mutable_transform());
    if (!status.ok()) return status;
  }
  return operation;
}

std::string UnaryMethod(const Operation& operation) {
  const std::string service = "/warpstring.v1.StringService/";
  if (operation.has_search()) return service + "Search";
  if (operation.has_hash()) return service + "Hash";
  if (operation.has_min_hash()) return service + "MinHash";
  if (operation.has_nearest()) return service + "Nearest";
  return service + (operation.has_hash_windows() ? "HashWindows" : "Transform");
}

absl::StatusOr<Operation> SendPatterns(const Operation& operation, const Client& client) {
  Operation by_id = operation;
  v1::Patterns* const patterns = PatternsOf(by_id);
  if (patterns == nullptr || !patterns->name().empty()) return by_id;
  // A set has the same id in a replace step as in a search.
  v1::SearchRequest in_full;
  in_full.mutable_patterns()->Swap(patterns);
  absl::Status status;
  for (int copies = 1; copies <= kMaxReplicas; copies *= 2) {
    for (int i = 0; i < copies; ++i) {
      const absl::StatusOr<v1::SearchResponse> reply = client.Search(in_full);
      if (!reply.ok()) return reply.status();
      // A service that gives no id keeps no patterns, and should get requests of the usual size.
      patterns->set_id(reply->set_id().empty() ? std::string(kSetIdBytes, '0') : reply->set_id());
    }
    status = AskEveryReplica(*patterns, client);
    if (!absl::IsNotFound(status)) break;
  }
  if (absl::IsNotFound(status)) {
    return absl::FailedPreconditionError(
        "the server does not keep this pattern set, which bench sends only once; raise its "
        "--pattern-cache-bytes, or use --set");
  }
  if (!status.ok()) return status;
  return by_id;
}

}  // namespace warpstring::cli::bench
