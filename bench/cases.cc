#include "bench/cases.h"

#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "bench/hash_loops.h"
#include "bench/workload.h"
#include "kernels/bits/bits.h"
#include "kernels/hash/hash.h"
#include "kernels/hash/min_hash.h"
#include "kernels/replace/replace.h"
#include "kernels/text/text_steps.h"
#include "kernels/text/unicode_steps.h"
#include "kernels/transform/encodings.h"
#include "kernels/transform/transform.h"

namespace warpstring::bench {
namespace {

// Short enough that 8-byte rows have several.
constexpr int32_t kWindowBytes = 5;

StepPtr MakeStep(const std::string& name) {
  if (name == "add_bytes") return MakeAddBytes(1);
  if (name == "upper") return MakeAsciiUpper();
  if (name == "encode") return MakeHexEncode();
  if (name == "decode") return MakeHexDecode(/*keep_invalid=*/false);
  if (name == "encode base64") return MakeBase64Encode(Base64Alphabet::kStandard);
  if (name == "decode base64") return MakeBase64Decode(Base64Alphabet::kStandard, false);
  if (name == "encode percent") return MakePercentEncode();
  if (name == "decode percent") return MakePercentDecode(/*keep_invalid=*/false);
  if (name == "trim") return MakeTrim();
  if (name == "collapse_whitespace") return MakeCollapseWhitespace();
  if (name == "slice") return MakeSlice(1, -1);
  if (name == "reverse") return MakeReverse();
  if (name == "reverse_complement") return MakeReverseComplement();
  if (name == "shift_bits") return MakeShiftBits(13);
  if (name == "rotate_bits") return MakeRotateBits(13);
  // The shortest line has one byte, and a move costs the same whatever its count.
  if (name == "move_bits") return Take(MakeMoveBits(3, 5, -3));
  if (name == "translate") {
    std::string table(256, 0);
    std::iota(table.rbegin(), table.rend(), 0);
    return Take(MakeTranslate(table));
  }
  if (name == "Unicode lower") return MakeUnicodeLower();
  if (name == "Unicode upper") return MakeUnicodeUpper();
  if (name == "NFC") return MakeNormalize(NormalForm::kNfc);
  if (name == "NFD") return MakeNormalize(NormalForm::kNfd);
  if (name == "NFKC") return MakeNormalize(NormalForm::kNfkc);
  if (name == "strip_accents") return MakeStripAccents();
  throw std::runtime_error("unknown work " + name);
}

Work RegexWork(const std::string& name, const std::shared_ptr<const RegexSet>& set) {
  const auto search = [&](Report report, bool groups) {
    return Work{.stage = MakeRegexSearch(set, report, PositionUnit::kBytes, groups)};
  };
  const auto replace = [&](const Replacement& with) {
    return Work{.step = Take(MakeReplace(MakeRegexMatcher(set), {with})),
                .stage = MakeRowsOutput()};
  };
  if (name == "regex matches") return search(Report::kMatches, false);
  if (name == "regex pairs") return search(Report::kRowPatterns, false);
  if (name == "regex groups") return search(Report::kMatches, true);
  if (name == "regex first groups") return search(Report::kFirstPattern, true);
  if (name == "regex replace") return replace({.bytes = "X"});
  if (name == "regex rewrite") return replace({R"(<\1>\0)", ReplacementKind::kRewrite});
  if (name == "regex pseudonym") {
    return replace({.kind = ReplacementKind::kPseudonym, .key = kHmacKey});
  }
  throw std::runtime_error("unknown work " + name);
}

// One row of half of the bytes, between two quarters of 1 KiB rows.
Column HalfInOneRow(int32_t bytes) {
  Column offsets;
  for (int32_t at = 0; at < bytes; at += 1024) {
    if (at <= bytes / 4 || at >= bytes - bytes / 4) AppendValue(offsets, at);
  }
  AppendValue(offsets, bytes);
  return offsets;
}

}  // namespace

std::shared_ptr<const Operation> Work::MakeOperation() const {
  return MakePipeline(std::vector<StepPtr>(step ? 1 : 0, step), stage);
}

std::shared_ptr<const LiteralSet> CompileWords(const std::vector<std::string>& words) {
  const std::vector<std::string_view> literals(words.begin(), words.end());
  return Take(CompileLiterals(literals, MatchKind::kLeftmostLongest));
}

std::shared_ptr<const RegexSet> CompileRules(const std::vector<std::string>& regexes) {
  return Take(CompileRegexes(std::vector<std::string_view>(regexes.begin(), regexes.end()), {}));
}

std::optional<HashAlgorithm> HashNamed(const std::string& name) {
  const std::map<std::string, HashAlgorithm> names = {
      {"xxh3", HashAlgorithm::kXxh3},
      {"xxh64", HashAlgorithm::kXxh64},
      {"murmur3", HashAlgorithm::kMurmur3},
      {"murmur3_128", HashAlgorithm::kMurmur3x128},
      {"spark_murmur3", HashAlgorithm::kSparkMurmur3},
      {"crc32c", HashAlgorithm::kCrc32c},
      {"md5", HashAlgorithm::kMd5},
      {"sha256", HashAlgorithm::kSha256},
      {"hmac_sha256", HashAlgorithm::kHmacSha256}};
  return names.contains(name) ? std::optional(names.at(name)) : std::nullopt;
}

Work Materials::WorkOf(const Json& request) {
  const std::string name = request.at("work");
  if (const std::optional<HashAlgorithm> algorithm = HashNamed(name)) {
    const bool keyed = algorithm == HashAlgorithm::kHmacSha256;
    return {.stage = Take(MakeRowHash(*algorithm, 0, keyed ? kHmacKey : ""))};
  }
  if (name == "minimizers") {
    return {.stage = Take(MakeDnaWindows(request.value("window", 21), kDefaultDnaSeed,
                                         {.minimizer_span = request.value("span", 11)}))};
  }
  if (name == "scaled")
    return {.stage = Take(MakeDnaWindows(31, kDefaultDnaSeed, {.scaled = 1000}))};
  if (name == "minhash") {
    return {.stage = Take(MakeMinHash({.words = request.value("of_words", false),
                                       .band_size = request.value("band_size", kBandSize)}))};
  }
  if (name == "windows") {
    return {.stage = Take(MakePolynomialWindows(kWindowBytes, kDefaultPolynomialBase,
                                                kDefaultPolynomialModulus))};
  }
  if (name == "search") {
    const std::string path = request.at("words");
    std::shared_ptr<const LiteralSet>& set = sets_[path];
    if (set == nullptr) set = CompileWords(ReadLines(path));
    return {.stage = MakeLiteralSearch(set, Report::kMatches)};
  }
  if (name.starts_with("regex ")) {
    const std::string path = request.at("regexes");
    std::shared_ptr<const RegexSet>& set = regex_sets_[path];
    if (set == nullptr) set = CompileRules(ReadLines(path));
    return RegexWork(name, set);
  }
  return {.step = MakeStep(name), .stage = MakeRowsOutput()};
}

const std::string& Materials::TextOf(const Json& request) {
  const std::string path = request.at("text");
  std::string& text = texts_[path];
  if (text.empty()) text = ReadFile(path);
  if (text.empty() || std::ssize(text) > kMaxBufferBytes) {
    throw std::runtime_error(path + " must hold between 1 byte and 1 GiB");
  }
  return text;
}

Input Materials::InputOf(const Json& request) {
  const std::string& text = TextOf(request);
  const auto bytes = static_cast<int32_t>(text.size());
  const Json& layout = request.at("layout");
  if (layout.is_number()) return Take(Input::FromFixed(text, layout.get<int32_t>()));
  if (layout == "lines") return Input::FromLines(text);
  if (layout == "one row") return Take(Input::FromFixed(text, bytes));
  if (layout != "half in one row") throw std::runtime_error("unknown layout " + layout.dump());
  const auto entry = offsets_.try_emplace(request.at("text"), HalfInOneRow(bytes)).first;
  return Take(Input::FromOffsets(text, entry->second));
}

int ServeCases(std::string_view program, int argc, char** argv,
               const std::function<Json(const Json&)>& measure) {
  if (argc > 1) {
    std::cout << "usage: " << program << " < CASES\n"
              << "bench/run.py drives it, with the JSON lines that bench/cases.h describes.\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  for (std::string line; std::getline(std::cin, line);) {
    Json reply;
    try {
      reply = measure(Json::parse(line));
    } catch (const std::exception& error) {
      reply = {{"error", error.what()}};
    }
    std::cout << reply.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  }
  return 0;
}

}  // namespace warpstring::bench
