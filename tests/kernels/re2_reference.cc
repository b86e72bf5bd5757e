#include "tests/kernels/re2_reference.h"

#include <re2/re2.h>

#include <algorithm>

namespace warpstring {
namespace {

// What GlobalReplace skips after an empty match, which it shows by where it inserts.
size_t CharacterBytes(const std::string& row, size_t at, const RE2& empty) {
  std::string next = row.substr(at, 4);
  RE2::GlobalReplace(&next, empty, "\xff");
  size_t bytes = 1;
  while (bytes + 1 < next.size() && next[bytes + 1] != '\xff') ++bytes;
  return bytes;
}

}  // namespace

Re2Reference::Re2Reference(const std::vector<std::string>& regexes, const RegexOptions& options,
                           const std::vector<std::string>& rows, bool ends_alone)
    : rows_(rows) {
  RE2::Options settings(RE2::Quiet);
  settings.set_case_sensitive(!options.ignore_case);
  if (options.binary) settings.set_encoding(RE2::Options::EncodingLatin1);
  std::string joined = regexes.empty() ? "[^\\s\\S]" : "";
  for (std::string regex : regexes) {
    if (!RE2(regex, settings).ok()) return;
    if (RE2(regex + "\\E", settings).ok() && !RE2("(" + regex + ")", settings).ok()) regex += "\\E";
    if (options.whole_word) regex = "\\b(?:" + regex + ")\\b";
    // The groups keep RE2 from merging one regex with the next.
    joined += (each_.empty() ? "(" : "|(") + regex + ")";
    each_.push_back(std::make_unique<RE2>(regex, settings));
    if (!each_.back()->ok()) return;
  }
  settings.set_max_mem(256 << 20);
  const RE2 all(regexes.size() == 1 ? each_.front()->pattern() : joined, settings);
  const RE2 empty("", settings);
  ok_ = all.ok();
  for (uint32_t row = 0; row < rows.size() && ok_; ++row) {
    const std::string& text = rows[row];
    const auto find = [&](const RE2& regex, size_t from, RE2::Anchor anchor, Match& match) {
      re2::StringPiece found;
      if (!regex.Match(text, from, text.size(), anchor, &found, 1)) return false;
      match.start = found.data() - text.data();
      match.end = match.start + found.size();
      return true;
    };
    Match match = {.row = row};
    for (match.id = 0; match.id < each_.size(); ++match.id) {
      if (find(*each_[match.id], 0, RE2::UNANCHORED, match)) firsts_.push_back(match);
    }
    int64_t last_end = -1;
    for (size_t at = 0; at <= text.size() && find(all, at, RE2::UNANCHORED, match);) {
      match.id = 0;
      for (Match own = {}; match.id + 1 < each_.size(); ++match.id) {
        if (find(*each_[match.id], match.start, RE2::ANCHOR_START, own)) break;
      }
      if (ends_alone) find(*each_[match.id], match.start, RE2::ANCHOR_START, match);
      if (match.start == match.end && match.end == last_end) {
        at += CharacterBytes(text, at, empty);
        continue;
      }
      matches_.push_back(match);
      at = last_end = match.end;
    }
  }
}

Columns Re2Reference::ExpectedWithGroups(Report report) const {
  Columns columns = Expected(report);
  columns.resize(kSearchGroupEnds + 1);
  AppendValue<uint32_t>(columns[kSearchGroupOffsets], 0);
  const auto column = [&](SearchColumn index) { return Values<uint32_t>(columns[index]); };
  for (size_t match = 0; match < column(kSearchRows).size(); ++match) {
    const std::string& text = rows_[column(kSearchRows)[match]];
    const RE2& regex = *each_[column(kSearchPatternIds)[match]];
    const int count = regex.NumberOfCapturingGroups();
    std::vector<re2::StringPiece> groups(count + 1);
    regex.Match(text, column(kSearchStarts)[match], text.size(), RE2::UNANCHORED, groups.data(),
                count + 1);
    for (const re2::StringPiece group : absl::MakeSpan(groups).subspan(1)) {
      const auto start =
          static_cast<int32_t>(group.data() != nullptr ? group.data() - text.data() : -1);
      AppendValue(columns[kSearchGroupStarts], start);
      AppendValue(columns[kSearchGroupEnds], start + static_cast<int32_t>(group.size()));
    }
    AppendValue<uint32_t>(columns[kSearchGroupOffsets], column(kSearchGroupEnds).size());
  }
  return columns;
}

}  // namespace warpstring
