#include "tests/server/request_mutator.h"

#include <cstdlib>
#include <limits>
#include <memory>
#include <random>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "google/protobuf/text_format.h"
#include "warpstring/v1/edit_bits.pb.h"
#include "warpstring/v1/stream.pb.h"

// libFuzzer's own mutations, which use the dictionary. Null in a test.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace warpstring {
namespace {

constexpr const char* kStreamSeeds[] = {
    R"(transform { input { texts: ["Straße ΟΔΟΣ", " e\314\201 ", ""] }
       steps [{ upper {} }, { normalize { form: NORMAL_FORM_NFKD } }, { strip_accents {} },
              { trim {} }, { slice { start: -5 } }, { reverse {} }] })",
    R"(transform { input { packed { data: "YWJj\r\nZA==\n%41" lines: true } }
       steps [{ decode { keep_invalid: true } }, { encode { encoding: ENCODING_PERCENT } },
              { collapse_whitespace {} }, { casefold {} }, { lower {} }] })",
    R"(transform { input { packed { data: "ACGTacgt" row_bytes: 4 } }
       steps [{ reverse_complement {} }, { add_bytes { delta: 1 } }, { shift_bits { delta: 3 } },
              { rotate_bits { delta: -9 } }, { move_bits { start: 8 count: 3 delta: -3 } }] })",
    R"pb(transform {
           input { blobs: [ "id=42 jo@x.com \377", "a=1 b=22" ] }
           steps {
             replace {
               patterns { regexes: [ "(\\w+)=(\\d+)", "(\\w+)@(x)?", "x*" ] } replacements
               [ { rewrite: "\\2:\\1" }
                 , {
                   pseudonym { key: "k" prefix: "u" }
                   group: 1
                 }
                 , { mask: "*" }]
             }
           }
         })pb",
    R"(transform { input { packed { shared_data { region: "the-fuzzs-region" size: 200 }
                                    shared_offsets { region: "the-fuzzs-region" offset: 1024
                                                     size: 40 } } }
       steps { replace { patterns { literals: "disk" } replacements { text: "X" } } }
       shared_output { region: "the-fuzzs-region" offset: 2048 size: 4096 } })",
    R"(search { input { texts: ["abc aaa", "İx CAT 😀 cats"] } position_unit: POSITION_UNIT_UTF16
       patterns { literals: ["a", "aa", "cat"] labels: ["x", "y", "z"] ignore_case: true
                  match_kind: MATCH_KIND_OVERLAPPING } })",
    R"pb(search {
           input { packed { data: "GET /a 200POST /é 404" offsets: "\0\0\0\0\n\0\0\0\026\0\0\0" } }
           groups: true
           patterns { regexes: [ "(?P<verb>GET|POST) (\\S+)(?: (\\d)+)?", "(a|ab)(c*)" ] }
         })pb",
    R"(search { input { packed { shared_data { region: "the-fuzzs-region" size: 99 } lines: true } }
       patterns { binary_literals: ["disk", "\377"] whole_word: true } report: REPORT_ROW_COUNTS
       shared_output { region: "the-fuzzs-region" offset: 4096 size: 256 } })",
    R"(hash { input { blobs: ["", "abc"] } algorithm: HASH_ALGORITHM_HMAC_SHA256 key: "k" })",
    R"(hash { input { texts: "a row of more than sixteen bytes" } seed: 7 } timeout_micros: 9)",
    R"(hash_windows { input { texts: "ATGCNGCATTAGC" } window_bytes: 4 dna {} minimizer_span: 3 })",
    R"(hash_windows { input { texts: ["banana", "b"] } window_bytes: 2
       polynomial { base: 31 modulus: 1009 } scaled: 1 })",
    R"(min_hash { input { texts: "pack my box" } shingle_size: 2 words: true hash_count: 26
       band_size: 13 })",
    R"(min_hash { input { blobs: ["né\377e", ""] } shingle_size: 3 a: [1, 3] b: [5, 7] })",
    R"(edit_distance { left { texts: ["kitten", "語"] } right { texts: "sitting" } })",
    R"(nearest { input { texts: "Recieve" } steps { lower {} } top_k: 2 max_distance: 5
       candidates { packed { data: "deceive\nreceive\n" lines: true } } })",
    R"(multiply { left: [3, -2147483648] right: [5, -1] })"};

constexpr const char* kBitSeeds[] = {
    R"(open { data: "\0\377\125" size_bits: 100 } ops { read { start: 3 count: 90 } })",
    R"(ops [{ move { start: 8 count: 300 delta: -3 } }, { write { start: 1 count: 9 data: "ab" } },
            { fill { start: 70 count: 500 value: true } }, { count_ones { count: 999 } }])",
    R"(ops [{ insert { start: 5 count: 12 data: "xy" } }, { erase { start: 64 count: 65 } },
            { find_one { start: 9 skip: 40 } }, { read { count: 1000 } }])"};

class FieldMutator {
 public:
  using Field = google::protobuf::FieldDescriptor;
  using Message = google::protobuf::Message;

  explicit FieldMutator(uint32_t seed) : random_(seed) {}

  int Below(size_t bound) { return static_cast<int>(random_() % bound); }

  void Seed(Message& message, bool bits) {
    const char* text = bits ? kBitSeeds[Below(std::size(kBitSeeds))]
                            : kStreamSeeds[Below(std::size(kStreamSeeds))];
    if (!google::protobuf::TextFormat::ParseFromString(text, &message)) std::abort();
  }

  // Prefers the fields that are set, since most others make the request invalid.
  void Mutate(Message& message) {
    const auto& reflection = *message.GetReflection();
    const auto& type = *message.GetDescriptor();
    if (type.field_count() == 0) return;
    std::vector<const Field*> set;
    reflection.ListFields(message, &set);
    const bool is_envelope = &type == v1::StreamRequest::descriptor();
    const bool fresh = set.empty() || Below(is_envelope ? 30 : 3) == 0;
    const Field* field = fresh ? type.field(Below(type.field_count())) : set[Below(set.size())];
    if (Below(20) == 0) {
      reflection.ClearField(&message, field);
      return;
    }
    const int size = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
    if (size > 1 && Below(8) == 0) {
      reflection.SwapElements(&message, field, Below(size), size - 1);
      if (Below(2) == 0) reflection.RemoveLast(&message, field);
      return;
    }
    Change(message, field, size == 0 || Below(4) == 0 ? -1 : Below(size));
  }

  std::string MutateBytes(std::string bytes) {
    if (LLVMFuzzerMutate != nullptr && Below(4) != 0) {
      const size_t size = bytes.size();
      bytes.resize(size + 24);
      bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
      return bytes;
    }
    constexpr const char* kParts[] = {"a",      "aaaa", " ",    "\n", "ß",
                                      "\u0301", "😀",   "(a*)", "|",  "\\1"};
    const size_t at = Below(bytes.size() + 1);
    switch (Below(4)) {
      case 0:
        return bytes.replace(at, 1, 1, static_cast<char>(random_()));
      case 1:
        return bytes.erase(at, 1 + Below(4));
      case 2:
        return bytes.insert(at, bytes.substr(Below(bytes.size() + 1), 200));
      default:
        return bytes.insert(at, kParts[Below(std::size(kParts))]);
    }
  }

 private:
  int64_t Number() {
    if (Below(3) != 0) return Below(Below(2) == 0 ? 8 : 300) - (Below(8) == 0 ? 100 : 0);
    constexpr int kPowers[] = {5, 8, 10, 12, 16, 30, 31, 32, 60, 62, 63};
    const uint64_t near_power = (uint64_t{1} << kPowers[Below(std::size(kPowers))]) + Below(3) - 1;
    return static_cast<int64_t>(Below(4) == 0 ? -near_power : near_power);
  }

  // Changes that element of a list, or with -1 adds one. The lists of numbers are all uint32 or
  // int32, and only ever get longer here.
  void Change(Message& message, const Field* field, int index) {
    const auto& reflection = *message.GetReflection();
    const bool list = field->is_repeated();
    const int64_t number = Number();
    using Reflection = google::protobuf::Reflection;
    const auto put = [&](auto set, auto add, auto value) {
      (reflection.*(list ? add : set))(&message, field, value);
    };
    switch (field->cpp_type()) {
      case Field::CPPTYPE_MESSAGE:
        Mutate(!list       ? *reflection.MutableMessage(&message, field)
               : index < 0 ? *reflection.AddMessage(&message, field)
                           : *reflection.MutableRepeatedMessage(&message, field, index));
        break;
      case Field::CPPTYPE_STRING:
        ChangeString(message, field, index);
        break;
      case Field::CPPTYPE_BOOL:
        reflection.SetBool(&message, field, !reflection.GetBool(message, field));
        break;
      case Field::CPPTYPE_ENUM:
        reflection.SetEnumValue(&message, field, Below(field->enum_type()->value_count() + 1));
        break;
      case Field::CPPTYPE_INT32:
        put(&Reflection::SetInt32, &Reflection::AddInt32, static_cast<int32_t>(number));
        break;
      case Field::CPPTYPE_UINT32:
        put(&Reflection::SetUInt32, &Reflection::AddUInt32, static_cast<uint32_t>(number));
        break;
      case Field::CPPTYPE_UINT64:
        reflection.SetUInt64(&message, field, number);
        break;
      default:
        reflection.SetInt64(&message, field, number);
    }
  }

  void ChangeString(Message& message, const Field* field, int index) {
    const auto& reflection = *message.GetReflection();
    if (field->name() == "region" && Below(8) != 0) {
      reflection.SetString(&message, field, std::string(kFuzzRegion));
    } else if (field->name() == "table" && Below(2) == 0) {
      std::string table(256, '\0');
      for (char& byte : table) byte = static_cast<char>(random_());
      reflection.SetString(&message, field, table);
    } else if (!field->is_repeated()) {
      reflection.SetString(&message, field, MutateBytes(reflection.GetString(message, field)));
    } else if (index < 0) {
      reflection.AddString(&message, field, MutateBytes(""));
    } else {
      const std::string old = reflection.GetRepeatedString(message, field, index);
      reflection.SetRepeatedString(&message, field, index, MutateBytes(old));
    }
  }

  std::mt19937 random_;
};

}  // namespace

std::string MutateRequest(std::string_view input, uint32_t seed) {
  FieldMutator mutator(seed);
  bool from_seed = input.empty() || mutator.Below(50) == 0;
  int options =
      from_seed ? (mutator.Below(5) == 0 ? kFuzzBits : 0) : static_cast<uint8_t>(input[0]);
  const bool bits = (options & kFuzzBits) != 0;
  if (from_seed || mutator.Below(10) == 0) options = mutator.Below(32) << 1 | (options & kFuzzBits);
  const std::string head(1, static_cast<char>(options));

  std::unique_ptr<google::protobuf::Message> message;
  if (bits) {
    message = std::make_unique<v1::EditBitsRequest>();
  } else {
    message = std::make_unique<v1::StreamRequest>();
  }
  if (!from_seed) {
    const std::string wire(input.substr(1));
    const bool parses = message->ParseFromString(wire);
    if (mutator.Below(parses ? 8 : 2) == 0) return head + mutator.MutateBytes(wire);
    from_seed = !parses;
  }
  if (from_seed) mutator.Seed(*message, bits);
  for (int left = mutator.Below(3) + (from_seed ? 0 : 1); left > 0; --left)
    mutator.Mutate(*message);
  return head + message->SerializeAsString();
}

}  // namespace warpstring
