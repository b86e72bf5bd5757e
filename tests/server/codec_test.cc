#include "server/rpc/codecs/codec.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "google/protobuf/text_format.h"
#include "google/protobuf/unknown_field_set.h"
#include "kernels/core/error.h"
#include "server/rpc/error_details.h"
#include "server/rpc/message_checks.h"
#include "server/rpc/utf8.h"
#include "tests/server/decode_rig.h"
#include "warpstring/v1/search.pb.h"

namespace warpstring {
namespace {

using ::testing::HasSubstr;

using CodecFactory = std::unique_ptr<Codec> (*)();

absl::Status Decode(CodecFactory make, const std::string& text) {
  DecodeRig rig;
  const std::unique_ptr<Codec> codec = make();
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &codec->request()));
  WS_RETURN_IF_ERROR(CheckAllKnown(codec->request()));
  return codec->Decode(rig.context()).status();
}

struct Refusal {
  CodecFactory make;
  const char* request;
  const char* reason;
  const char* field;
  std::optional<int64_t> index;
  const char* advice = "";
};

const Refusal kRefusals[] = {
    {MakeTransformCodec, "input {texts: 'a' blobs: 'b'}", "CONFLICTING_FIELDS", "input"},
    {MakeHashCodec, "input {blobs: 'b' packed {lines: true}}", "CONFLICTING_FIELDS", "input"},
    {MakeTransformCodec, "input {packed {data: 'a'}}", "MISSING_FIELD", "input.packed"},
    {MakeTransformCodec, "input {packed {lines: false}}", "MISSING_FIELD", "input.packed"},
    {MakeTransformCodec, "input {packed {offsets: ''}}", "BAD_OFFSETS", "input.packed.offsets"},
    {MakeSearchCodec, "input {packed {row_bytes: 0}}", "BAD_ROW_BYTES", "input.packed.row_bytes"},
    {MakeTransformCodec, "steps {add_bytes {}} steps {}", "MISSING_FIELD", "steps", 1},
    {MakeHashCodec, "steps {normalize {form: 5}}", "UNKNOWN_ENUM_VALUE", "steps.normalize.form", 0},
    {MakeTransformCodec, "steps {translate {table: 'a'}}", "BAD_TABLE", "steps.translate.table", 0},
    {MakeTransformCodec, "steps {move_bits {count: -1}}", "NEGATIVE_SIZE", "steps.move_bits.count",
     0},
    {MakeTransformCodec, "steps {add_bytes {}} steps {encode {encoding: 9}}", "UNKNOWN_ENUM_VALUE",
     "steps.encode.encoding", 1},
    {MakeSearchCodec, "report: 7", "UNKNOWN_ENUM_VALUE", "report"},
    {MakeSearchCodec, "patterns {match_kind: -1}", "UNKNOWN_ENUM_VALUE", "patterns.match_kind"},
    {MakeHashCodec, "algorithm: 99", "UNKNOWN_ENUM_VALUE", "algorithm"},
    {MakeSearchCodec, "patterns {literals: 'a' binary_literals: 'b'}", "CONFLICTING_FIELDS",
     "patterns"},
    {MakeSearchCodec, "patterns {id: 'x' literals: 'a'}", "CONFLICTING_FIELDS",
     "patterns.literals"},
    {MakeSearchCodec, "patterns {id: 'x' labels: 'a'}", "CONFLICTING_FIELDS", "patterns.labels"},
    {MakeSearchCodec, "patterns {id: 'x' match_kind: MATCH_KIND_LEFTMOST_LONGEST}",
     "CONFLICTING_FIELDS", "patterns.match_kind"},
    {MakeSearchCodec, "patterns {literals: ['a', 'b'] labels: 'x'}", "LENGTH_MISMATCH",
     "patterns.labels"},
    {MakeSearchCodec, "patterns {literals: ['a', '']}", "EMPTY_PATTERN", "patterns", 1},
    {MakeSearchCodec, "patterns {literals: 'a' regexes: 'b'}", "CONFLICTING_FIELDS", "patterns"},
    {MakeSearchCodec, "patterns {literals: 'a' binary: true}", "CONFLICTING_FIELDS",
     "patterns.binary", std::nullopt, "binary_literals"},
    {MakeSearchCodec, "patterns {regexes: 'a' match_kind: MATCH_KIND_LEFTMOST_LONGEST}",
     "CONFLICTING_FIELDS", "patterns.match_kind"},
    {MakeSearchCodec, "patterns {name: 'x' ignore_case: true}", "CONFLICTING_FIELDS",
     "patterns.ignore_case"},
    {MakeSearchCodec, "patterns {regexes: ['a', 'b'] labels: 'x'}", "LENGTH_MISMATCH",
     "patterns.labels"},
    {MakeSearchCodec, "report: REPORT_ROWS position_unit: POSITION_UNIT_UTF16",
     "CONFLICTING_FIELDS", "position_unit"},
    {MakeHashCodec, "steps {replace {patterns {literals: 'a'}}}", "MISSING_FIELD",
     "steps.replace.replacements", 0},
    {MakeHashCodec, "steps {replace {patterns {id: 'x'} replacements [{text: ''}, {}]}}",
     "MISSING_FIELD", "steps[0].replace.replacements", 1, "is empty"},
    {MakeTransformCodec,
     "steps {replace {patterns {literals: 'a'} replacements [{text: ''}, {mask: '*'}]}}",
     "LENGTH_MISMATCH", "steps.replace.replacements", 0},
    {MakeTransformCodec,
     "steps {add_bytes {}} steps {replace {patterns {match_kind: MATCH_KIND_OVERLAPPING}}}",
     "CONFLICTING_FIELDS", "steps.replace.patterns.match_kind", 1},
    {MakeSearchCodec, "steps {add_bytes {}} steps {replace {patterns {id: 'x' binary: true}}}",
     "CONFLICTING_FIELDS", "steps.replace.patterns.binary", 1},
    {MakeSearchCodec, "steps {add_bytes {}} steps {replace {patterns {literals: ['a', 'b', '']}}}",
     "EMPTY_PATTERN", "steps[1].replace.patterns", 2},
    {MakeHashCodec, "algorithm: HASH_ALGORITHM_MURMUR3_32 seed: 4294967296", "BAD_SEED", "seed"},
    {MakeHashWindowsCodec, "", "BAD_WINDOW", "window_bytes"},
    {MakeHashWindowsCodec, "window_bytes: 1 polynomial {modulus: 1}", "BAD_MODULUS",
     "polynomial.modulus"},
    {MakeMultiplyCodec, "left: [1, 2] right: 3", "LENGTH_MISMATCH", "right"},
};

TEST(CodecTest, RefusesMalformedRequests) {
  for (const Refusal& refusal : kRefusals) {
    SCOPED_TRACE(refusal.request);
    const absl::Status status = Decode(refusal.make, refusal.request);
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    EXPECT_THAT(std::string(status.message()), HasSubstr(refusal.advice));
    const ErrorContext context = ContextOf(status);
    EXPECT_EQ(context.reason, refusal.reason);
    EXPECT_EQ(context.field, refusal.field);
    EXPECT_EQ(context.index, refusal.index);
  }
}

TEST(CodecTest, LimitsTheSteps) {
  std::string request;
  for (int i = 0; i < kMaxSteps; ++i) request += "steps {add_bytes {}}";
  EXPECT_EQ(Decode(MakeTransformCodec, request), absl::OkStatus());
  const absl::Status status = Decode(MakeTransformCodec, request + "steps {add_bytes {}}");
  EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
  EXPECT_EQ(ContextOf(status).needed, kMaxSteps + 1);
}

TEST(MessageChecksTest, FindsAnUnknownFieldAtAnyDepth) {
  v1::SearchRequest request;
  request.add_steps()->mutable_upper();
  v1::Decode* decode = request.add_steps()->mutable_decode();
  EXPECT_EQ(CheckAllKnown(request), absl::OkStatus());

  v1::Decode::GetReflection()->MutableUnknownFields(decode)->AddVarint(77, 1);
  const absl::Status status = CheckAllKnown(request);
  EXPECT_THAT(std::string(status.message()), HasSubstr("field 77 of warpstring.v1.Decode"));
  EXPECT_EQ(ContextOf(status).field, "steps.decode");
  EXPECT_EQ(ContextOf(status).index, 1);
}

TEST(MessageChecksTest, NamesThePatternThatIsNotUtf8) {
  v1::SearchRequest request;
  request.mutable_input()->add_blobs("\xFF");
  request.set_report(v1::REPORT_ROWS);
  request.mutable_patterns()->add_literals("fine");
  request.mutable_patterns()->add_literals("secret?");
  std::string bytes = request.SerializeAsString();
  bytes[bytes.find('?')] = '\xC3';

  const absl::Status status = ExplainUnparsable(bytes, *v1::SearchRequest::descriptor());
  EXPECT_EQ(status.message(),
            "literals must be UTF-8, but byte 6 is not; send such patterns as binary_literals");
  EXPECT_EQ(ContextOf(status).field, "patterns.literals");
  EXPECT_EQ(ContextOf(status).index, 1);

  for (size_t size = 0; size < bytes.find('\xC3'); ++size) {
    const absl::Status cut =
        ExplainUnparsable(bytes.substr(0, size), *v1::SearchRequest::descriptor());
    EXPECT_EQ(ContextOf(cut).reason, "MALFORMED_REQUEST") << size;
  }
}

TEST(Utf8Test, AcceptsTheEdgesOfEachLength) {
  const std::string text =
      "eight by\x7F\xC2\x80\xDF\xBF\xE0\xA0\x80\xED\x9F\xBF\xEE\x80\x80\xEF\xBF\xBF"
      "\xF0\x90\x80\x80\xF4\x8F\xBF\xBF";
  EXPECT_EQ(ValidUtf8Bytes(text), text.size());
}

TEST(Utf8Test, StopsAtTheFirstIllFormedCharacter) {
  for (const char* bad :
       {"\x80", "\xC1\xBF", "\xC2", "\xC2z", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xED\xBF\xBF",
        "\xE2\x82", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80", "\xFF"}) {
    for (size_t before = 0; before < 18; ++before) {
      EXPECT_EQ(ValidUtf8Bytes(std::string(before, 'a') + bad), before);
      EXPECT_EQ(ValidUtf8Bytes(std::string(before, 'a') + bad + "more text"), before);
    }
  }
}

TEST(ErrorDetailsTest, OnlyTheStatusMessageNamesTheRow) {
  const v1::StatusDetails status = ToStatusDetails(
      LimitExceeded("too long", {.reason = "WHY", .field = "input", .row = 0, .needed = 9}));
  EXPECT_EQ(status.code(), 8);
  EXPECT_EQ(status.message(), "row 0: too long");
  v1::ErrorDetail detail;
  ASSERT_TRUE(status.details(0).UnpackTo(&detail));
  EXPECT_EQ(detail.message(), "too long");
  EXPECT_EQ(detail.reason(), "WHY");
  EXPECT_EQ(detail.field(), "input");
  EXPECT_TRUE(detail.has_row());
  EXPECT_FALSE(detail.has_index());
  EXPECT_EQ(detail.needed(), 9);
}

TEST(ErrorDetailsTest, AnyStatusBecomesSendable) {
  std::string message = "\xFF";
  while (message.size() < 20'000) message += "\u00e9";
  const v1::ErrorDetail detail = ToErrorDetail(absl::InternalError(message));
  EXPECT_EQ(detail.reason(), "INTERNAL");
  EXPECT_EQ(detail.message(), "?" + message.substr(1, kMaxErrorMessageBytes - 2) + "?");
}

}  // namespace
}  // namespace warpstring
