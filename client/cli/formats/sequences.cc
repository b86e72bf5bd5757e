#include "client/cli/formats/sequences.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/formats/characters.h"

namespace warpstring::cli {
namespace {

constexpr char kCommentFault[] = "FASTA comments are not read; remove them with `grep -v '^;'`";

bool IsLetterOfSequence(char byte) { return static_cast<uint8_t>(byte) > ' '; }

// A sequence or its qualities, which may be wrapped.
struct Letters {
  void Add(std::string_view line) {
    if (line.empty()) return;
    const char* const begin = count == 0 ? line.data() : spelled.data();
    spelled = {begin, line.data() + line.size()};
    count += std::ranges::count_if(line, IsLetterOfSequence);
  }

  void AppendJoined(std::string& out) const {
    for (std::string_view rest = spelled; !rest.empty();) {
      const size_t size = std::ranges::find_if_not(rest, IsLetterOfSequence) - rest.begin();
      out += rest.substr(0, size);
      rest.remove_prefix(std::min(size + 1, rest.size()));
    }
  }

  // Appends `text`, laid out as these are.
  void AppendInPlace(std::string_view text, std::string& out) const {
    const std::string_view first = FirstLine(spelled);
    if (first.size() == spelled.size()) {
      out += text;
    } else if (text.size() == count) {
      const char* next = text.data();
      for (const char byte : spelled) out += IsLetterOfSequence(byte) ? *next++ : byte;
    } else {
      const size_t width = std::ranges::count_if(first, IsLetterOfSequence);
      for (size_t at = 0; at < text.size(); at += width) {
        out.append(at == 0 ? "" : Line{.bytes = first}.Ending()).append(text.substr(at, width));
      }
    }
  }

  std::string_view spelled;  // From the first letter to the last. Null if there is none.
  size_t count = 0;
};

struct SequenceRecord {
  std::string_view bytes;
  bool is_blank = false;
  bool is_cut_short = false;
  const char* fault = nullptr;
  std::string_view name;
  Letters bases;
  Letters qualities;
};

class SequenceScanner {
 public:
  explicit SequenceScanner(std::string_view bytes) : bytes_(bytes) {}

  SequenceRecord Scan(bool is_fastq) {
    const std::string_view header = TakeLine();
    record_.is_blank = header.empty();
    if (record_.is_blank) return record_;
    record_.name = TrimBlanks(header.substr(1));
    if (!is_fastq && header.front() == ';') {
      record_.fault = kCommentFault;
    } else if (header.front() != (is_fastq ? '@' : '>')) {
      record_.fault =
          is_fastq ? "a FASTQ record must start with @" : "a FASTA record must start with >";
    } else if (header.find('\r') != std::string_view::npos) {
      record_.fault = kLoneCrFault;
    } else if (is_fastq) {
      ScanFastq();
    } else {
      ScanFasta();
    }
    return record_;
  }

 private:
  std::string_view Rest() const { return bytes_.substr(record_.bytes.size()); }
  std::string_view NextLine() const { return TrimBlanks(FirstLine(Rest())); }

  std::string_view TakeLine() {
    const std::string_view line = FirstLine(Rest());
    record_.bytes = bytes_.substr(0, record_.bytes.size() + line.size());
    return TrimBlanks(line);
  }

  void ScanFasta() {
    while (record_.fault == nullptr && !Rest().empty() && !NextLine().starts_with('>')) {
      const std::string_view line = TakeLine();
      if (line.starts_with(';')) {
        record_.fault = kCommentFault;
      } else if (line.find('>') != std::string_view::npos) {
        record_.fault =
            "a sequence holds a >, as when files are joined that lack a last line break";
      }
      record_.bases.Add(line);
    }
  }

  void ScanFastq() {
    bool is_past_plus = false;
    while (!is_past_plus || record_.qualities.count < record_.bases.count) {
      if (Rest().empty()) {
        record_.is_cut_short = true;
        record_.fault = "the file ends in the middle of a FASTQ record";
        return;
      }
      const std::string_view line = TakeLine();
      if (is_past_plus) {
        record_.qualities.Add(line);  // Which may start with @ or + too.
      } else if (line.starts_with('@')) {
        record_.fault = "a FASTQ record lacks the line with +";
        return;
      } else {
        is_past_plus = line.starts_with('+');
        if (!is_past_plus) record_.bases.Add(line);
      }
    }
    if (record_.qualities.count > record_.bases.count) {
      record_.fault = "a FASTQ record's quality is not as long as its sequence";
    }
  }

  std::string_view bytes_;
  SequenceRecord record_;
};

void MoveQualities(const QualityMove& move, std::string& qualities) {
  const int64_t size = std::ssize(qualities);
  const auto place = [size](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? size + at : at, 0, size);
  };
  const int64_t start = place(move.start.value_or(0));
  qualities.resize(std::max(start, place(move.stop.value_or(size))));
  qualities.erase(0, start);
  if (move.reverses) std::ranges::reverse(qualities);
}

enum class SequencePart : uint8_t { kName, kBases, kQualities };

class SequenceFormat : public RecordFormat {
 public:
  SequenceFormat(bool is_fastq, SequencePart part, const InputOptions& options)
      : is_fastq_(is_fastq),
        part_(part),
        folds_case_(part == SequencePart::kBases && !options.keep_case),
        quality_moves_(options.quality_moves) {}

  size_t WholeRecords(std::string_view bytes) const override {
    if (!is_fastq_) return bytes.rfind("\n>") + 1;
    bytes = bytes.substr(0, bytes.rfind('\n') + 1);
    size_t whole = 0;
    while (whole < bytes.size()) {
      const SequenceRecord record = SequenceScanner(bytes.substr(whole)).Scan(is_fastq_);
      if (record.is_cut_short) break;
      whole += record.bytes.size();
    }
    return whole;
  }

  Reading Read(std::string_view records, std::string& texts) const override {
    const SequenceRecord found = SequenceScanner(records).Scan(is_fastq_);
    Reading reading = {.record = {.bytes = found.bytes}, .is_blank = found.is_blank};
    if (found.fault != nullptr) reading.fault = found.fault;
    const Letters& letters = part_ == SequencePart::kBases ? found.bases : found.qualities;
    reading.record.field = part_ == SequencePart::kName ? found.name : letters.spelled;
    reading.record.text = reading.record.field;
    const auto is_lower = [](char byte) { return byte >= 'a' && byte <= 'z'; };
    const bool folds = folds_case_ && std::ranges::count_if(letters.spelled, is_lower) > 0;
    if (part_ != SequencePart::kName && (folds || letters.count < letters.spelled.size())) {
      const size_t start = texts.size();
      letters.AppendJoined(texts);
      for (size_t i = start; folds && i < texts.size(); ++i)
        texts[i] = absl::ascii_toupper(texts[i]);
      reading.record.text = std::string_view(texts).substr(start);
    }
    return reading;
  }

  Writing Write(const Record& record, std::string_view text, std::string& out) const override {
    if (const char* fault = Refusal(record, text)) return {.fault = fault};
    out += record.Before();
    if (part_ == SequencePart::kName) {
      out.append(text).append(record.After());
      return {};
    }
    Letters{record.field, record.text.size()}.AppendInPlace(text, out);
    const bool moves = is_fastq_ && part_ == SequencePart::kBases && !quality_moves_.empty();
    if (moves) return WriteQualities(record, text.size(), out);
    if (is_fastq_ && text.size() != record.text.size())
      return Misfit(text.size(), record.text.size());
    out += record.After();
    return {};
  }

  std::string Kind() const override { return is_fastq_ ? "fastq" : "fasta"; }

 private:
  static Writing Misfit(size_t size, size_t wanted) {
    return {.fault = absl::StrCat("the result has ", size,
                                  " letters, but the rest of the FASTQ "
                                  "record fits ",
                                  wanted, "; keep the length, as --mask does, or use --json")};
  }

  // Why `text` would not be read back as this part of the record, or null.
  const char* Refusal(const Record& record, std::string_view text) const {
    if (text == record.text) return nullptr;
    if (part_ == SequencePart::kName) {
      const bool has_break = text.find_first_of("\r\n") != std::string_view::npos;
      return has_break ? "the result holds a line break, which a name cannot" : nullptr;
    }
    const auto is_unfit = [this](char byte) {
      const bool is_marker = is_fastq_ ? byte == '@' || byte == '+' : byte == '>' || byte == ';';
      return !IsLetterOfSequence(byte) || (is_marker && part_ == SequencePart::kBases);
    };
    if (std::ranges::count_if(text, is_unfit) == 0) return nullptr;
    return "the result holds white space, or a character that would start another part of the "
           "record";
  }

  Writing WriteQualities(const Record& record, size_t bases, std::string& out) const {
    const Letters old = SequenceScanner(record.bytes).Scan(is_fastq_).qualities;
    std::string qualities;
    old.AppendJoined(qualities);
    for (const QualityMove& move : quality_moves_) MoveQualities(move, qualities);
    if (qualities.size() != bases) return Misfit(bases, qualities.size());
    const Record rest = {.bytes = record.After(), .field = old.spelled};
    out += rest.Before();
    old.AppendInPlace(qualities, out);
    out += rest.After();
    return {};
  }

  bool is_fastq_;
  SequencePart part_;
  bool folds_case_;
  std::vector<QualityMove> quality_moves_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RecordFormat>> MakeSequenceFormat(bool is_fastq,
                                                                 const InputOptions& options) {
  const std::string column = absl::AsciiStrToLower(options.column.value_or("sequence"));
  SequencePart part = SequencePart::kBases;
  if (column == "name") {
    part = SequencePart::kName;
  } else if (column == "quality" && is_fastq) {
    part = SequencePart::kQualities;
  } else if (column != "sequence") {
    return absl::FailedPreconditionError(
        absl::StrCat("there is no column ", QuoteName(*options.column), "; ",
                     is_fastq ? "FASTQ has 'quality', " : "FASTA has ", "'name' and 'sequence'"));
  }
  return {std::make_unique<SequenceFormat>(is_fastq, part, options)};
}

}  // namespace warpstring::cli
