#include "client/cli/sketch/sequence_parser.h"

#include "client/cli/chunk.h"
#include "client/cli/formats/record_format.h"

namespace warpstring::cli::sketch {
namespace {

constexpr size_t kMaxHeaderBytes = size_t{1} << 20;

bool IsBlank(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

std::string_view SkipBlanks(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  return text;
}

std::string_view DropBlanks(std::string_view text) {
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace

absl::Status SequenceParser::Add(std::string_view bytes) {
  while (part_ == Part::kNothing && mark_bytes_ < kUtf8Bom.size() &&
         bytes.starts_with(kUtf8Bom[mark_bytes_])) {
    bytes.remove_prefix(1);
    ++mark_bytes_;
  }
  while (true) {
    const size_t feed = bytes.find('\n');
    if (absl::Status status = AddToLine(bytes.substr(0, feed)); !status.ok()) return status;
    if (feed == std::string_view::npos) return absl::OkStatus();
    if (absl::Status status = EndLine(); !status.ok()) return status;
    ++line_;
    bytes.remove_prefix(feed + 1);
  }
}

absl::Status SequenceParser::Finish() {
  if (absl::Status status = EndLine(); !status.ok()) return status;
  if (is_fastq_ && (part_ == Part::kHeader || part_ == Part::kSequence || qualities_ < bases_)) {
    return Error("the file ends in the middle of a FASTQ record");
  }
  return absl::OkStatus();
}

absl::Status SequenceParser::BeginLine(char first) {
  if (part_ == Part::kNothing) {
    if (first != '>' && first != '@') {
      return Error("this is neither FASTA nor FASTQ, which start with > or @");
    }
    is_fastq_ = first == '@';
    part_ = Part::kHeader;
  } else if (!is_fastq_) {
    part_ = first == '>' ? Part::kHeader : Part::kSequence;
  } else if (part_ == Part::kHeader || part_ == Part::kSequence) {
    if (first == '@') return Error("a FASTQ record lacks the line with +");
    part_ = first == '+' ? Part::kSeparator : Part::kSequence;
  } else if (qualities_ < bases_) {
    part_ = Part::kQuality;  // Which may start with @ or + too.
  } else {
    if (first != '@') return Error("a FASTQ record must start with @");
    part_ = Part::kHeader;
  }
  return absl::OkStatus();
}

absl::Status SequenceParser::AddToLine(std::string_view text) {
  if (!line_has_begun_) {
    text = SkipBlanks(text);
    if (text.empty()) return absl::OkStatus();
    line_has_begun_ = true;
    if (absl::Status status = BeginLine(text.front()); !status.ok()) return status;
  }
  if (part_ == Part::kHeader) {
    header_.append(text);
    return header_.size() > kMaxHeaderBytes ? Error("a header is over 1 MiB") : absl::OkStatus();
  }
  const std::string_view content = DropBlanks(text);
  if (!content.empty()) {
    if (part_ == Part::kSequence) {
      if (blanks_ > 0) sink_.AddBases(" ");
      sink_.AddBases(content);
      bases_ += blanks_ + std::ssize(content);
    } else if (part_ == Part::kQuality) {
      qualities_ += blanks_ + std::ssize(content);
    }
    blanks_ = 0;
  }
  blanks_ += std::ssize(text) - std::ssize(content);
  return absl::OkStatus();
}

absl::Status SequenceParser::EndLine() {
  blanks_ = 0;
  if (!std::exchange(line_has_begun_, false)) return absl::OkStatus();
  if (qualities_ > bases_) return Error("a FASTQ record's quality is not as long as its sequence");
  if (part_ != Part::kHeader) return absl::OkStatus();
  const std::string_view name = DropBlanks(SkipBlanks(std::string_view(header_).substr(1)));
  if (name.find('\r') != std::string_view::npos) {
    return Error(kLoneCrFault);
  }
  sink_.BeginRecord(name);
  header_.clear();
  bases_ = 0;
  qualities_ = 0;
  return absl::OkStatus();
}

absl::Status SequenceParser::Error(const std::string& cause) const {
  return absl::InvalidArgumentError(AtLine(file_, line_, cause));
}

}  // namespace warpstring::cli::sketch
