#include "kernels/text/normal_step.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/pipeline/splice.h"
#include "kernels/text/host_characters.h"
#include "kernels/text/unicode_steps.h"

namespace warpstring {
namespace {

// Normalizes stretches of a piece's rows, in order.
class HostNormalizer {
 public:
  HostNormalizer(NormalTable table, CompositionTable compositions, HostRows& rows,
                 const StepRun& run)
      : table_(table), compositions_(compositions), rows_(rows), splicer_(rows, run), poll_(run) {}

  void Run() && {
    const uint8_t* data = rows_.data();
    int32_t cut = 0;  // The last place where the text can be cut.
    int32_t last_end = 0;
    uint32_t last_class = 0;
    for (LeadWalk walk(rows_); walk.Next();) {
      const int32_t at = walk.at();
      if (at < last_end) continue;
      if (!poll_.WantedAt(at)) return;
      const Utf8Sequence sequence = walk.Decode();
      const NormalEntry entry = table_.At(sequence.rune);
      if (!entry.attaches() || at == walk.row_begin()) {
        cut = sequence.rune > kMaxRune ? at + sequence.bytes : at;
        last_class = 0;
      } else if (at != last_end) {  // After ASCII, or after a stray byte.
        cut = data[at - 1] < 0x80 ? at - 1 : at;
        last_class = 0;
      }
      const uint32_t combining_class = entry.combining_class();
      const bool disordered = combining_class != 0 && combining_class < last_class;
      last_class = combining_class;
      last_end = at + sequence.bytes;
      if (!entry.may_change() && !disordered) continue;

      const int32_t end = Decompose(cut, last_end, walk.row_end());
      if (end < 0 || !Replace(walk.row(), cut, end)) return;
      cut = last_end = std::max(last_end, end);
    }
    std::move(splicer_).Finish(rows_.count());
  }

 private:
  // Longer runs of marks are sorted by counting, which takes linear time.
  static constexpr int64_t kMostInserted = 32;
  // A stretch takes in the next characters that may change, up to about this many parts.
  static constexpr size_t kEnoughParts = 1024;

  // Takes the characters from `at` to a cut that is not before `least_end`, and returns that, or -1
  // if the piece is no longer wanted. It stops early only if a client has rewritten the bytes.
  int32_t Decompose(int32_t at, int32_t least_end, int32_t row_end) {
    parts_.clear();
    while (at < row_end) {
      if (!poll_.WantedAt(at)) return -1;
      const Utf8Sequence sequence = DecodeUtf8(rows_.data() + at, row_end - at);
      if (sequence.rune > kMaxRune) break;
      const NormalEntry entry = table_.At(sequence.rune);
      if (at >= least_end && !entry.attaches() && (entry.plain() || parts_.size() > kEnoughParts)) {
        break;
      }
      table_.ForEachPart(sequence.rune, entry, [&](NormalPart part) { parts_.push_back(part); });
      at += sequence.bytes;
    }
    return at;
  }

  // False if the piece has no room.
  bool Replace(int32_t row, int32_t begin, int32_t end) {
    SortMarks();
    Compose();
    int64_t bytes = 0;
    for (const NormalPart part : parts_) bytes += EncodedBytes(part.rune());
    text_.resize(bytes);
    uint8_t* out = text_.data();
    for (const NormalPart part : parts_) out = EncodeRune(part.rune(), out);
    // A size that does not fit is refused all the same.
    const auto size = static_cast<int32_t>(std::min(bytes, kMaxBufferBytes + 1));
    const int32_t row_begin = rows_.offsets()[row];
    const HostEdit edit = {row, begin - row_begin, end - row_begin, {text_.data(), size, 1}};
    return splicer_.Apply({&edit, 1});
  }

  void SortMarks() {
    for (auto begin = parts_.begin(); begin != parts_.end();) {
      begin = std::find_if(begin, parts_.end(), [](NormalPart part) { return part.is_mark(); });
      const auto end =
          std::find_if(begin, parts_.end(), [](NormalPart part) { return !part.is_mark(); });
      const absl::Span<NormalPart> marks(std::to_address(begin), end - begin);
      if (std::ssize(marks) > kMostInserted) {
        SortByCounting(marks);
      } else {
        SortByInserting(marks);
      }
      begin = end;
    }
  }

  static void SortByInserting(absl::Span<NormalPart> marks) {
    for (size_t i = 1; i < marks.size(); ++i) {
      for (size_t j = i; j > 0 && marks[j - 1].combining_class() > marks[j].combining_class();
           --j) {
        std::swap(marks[j - 1], marks[j]);
      }
    }
  }

  static void SortByCounting(absl::Span<NormalPart> marks) {
    std::array<size_t, 256> places = {};
    for (const NormalPart mark : marks) ++places[mark.combining_class()];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    const std::vector<NormalPart> unsorted(marks.begin(), marks.end());
    for (const NormalPart mark : unsorted) marks[places[mark.combining_class()]++] = mark;
  }

  void Compose() {
    NormalPart* starter = nullptr;
    NormalPart* kept = parts_.data();
    for (const NormalPart part : parts_) {
      if (part.joins_back() && starter != nullptr &&
          (kept - 1 == starter || kept[-1].combining_class() < part.combining_class())) {
        if (const uint32_t composite = compositions_.Compose(starter->rune(), part.rune())) {
          *starter = {composite};
          continue;
        }
      }
      if (!part.is_mark()) starter = kept;
      *kept++ = part;
    }
    parts_.resize(kept - parts_.data());
  }

  NormalTable table_;
  CompositionTable compositions_;
  const HostRows& rows_;
  HostSplicer splicer_;
  WantedPoll poll_;
  std::vector<NormalPart> parts_;
  std::vector<uint8_t> text_;
};

}  // namespace

std::string NormalStep::Key() const { return absl::StrCat("normalize ", static_cast<int>(kind_)); }

absl::Status NormalStep::RunCpu(HostRows& rows, const StepRun& run) const {
  HostNormalizer({table_->data()}, {compositions_->data()}, rows, run).Run();
  return absl::OkStatus();
}

StepPtr MakeNormalize(NormalForm form) {
  Normalization kind = Normalization::kNfc;
  if (form == NormalForm::kNfd) kind = Normalization::kNfd;
  if (form == NormalForm::kNfkc) kind = Normalization::kNfkc;
  if (form == NormalForm::kNfkd) kind = Normalization::kNfkd;
  return std::make_shared<NormalStep>(kind);
}

StepPtr MakeStripAccents() { return std::make_shared<NormalStep>(Normalization::kStripAccents); }

}  // namespace warpstring
