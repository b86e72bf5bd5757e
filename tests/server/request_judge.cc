#include "tests/server/request_judge.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <future>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/util/message_differencer.h"
#include "server/backend/cpu_backend.h"
#include "server/files/descriptor.h"
#include "server/rpc/bit_messages.h"
#include "server/rpc/call.h"
#include "server/rpc/codecs/distance.h"
#include "server/rpc/codecs/min_hash.h"
#include "server/rpc/error_details.h"
#include "server/rpc/stream_envelope.h"
#include "server/rpc/wire.h"
#include "tests/server/request_mutator.h"
#include "warpstring/v1/edit_bits.pb.h"
#include "warpstring/v1/stream.pb.h"

namespace warpstring {
namespace {

using FuzzMessage = google::protobuf::Message;
using FuzzDifferencer = google::protobuf::util::MessageDifferencer;

// Low limits keep each input quick, and put the refusals within the fuzzer's reach.
constexpr int64_t kFuzzResponseBytes = 64 << 10;
constexpr int64_t kFuzzRequestBytes = 2 << 20;
constexpr absl::Duration kFuzzTimeout = absl::Seconds(20);

grpc::ByteBuffer InSlices(const std::string& wire, size_t slice_bytes) {
  std::vector<grpc::Slice> slices;
  for (size_t at = 0; at == 0 || at < wire.size(); at += slice_bytes) {
    slices.emplace_back(wire.substr(at, slice_bytes));
  }
  return {slices.data(), slices.size()};
}

std::string Flatten(const grpc::ByteBuffer& bytes) {
  grpc::Slice flat;
  std::ignore = bytes.DumpToSingleSlice(&flat);
  return {reinterpret_cast<const char*>(flat.begin()), flat.size()};
}

void ClearByName(FuzzMessage& message, const char* name) {
  if (const auto* field = message.GetDescriptor()->FindFieldByName(name)) {
    message.GetReflection()->ClearField(&message, field);
  }
}

// What one run gave, less what may differ from run to run.
struct FuzzRun {
  absl::Status status;
  std::unique_ptr<FuzzMessage> response;
};

std::string CheckFuzzRun(const FuzzRun& run) {
  if (run.status.ok()) return run.response == nullptr ? "no response came with OK" : "";
  const v1::ErrorDetail detail = ToErrorDetail(run.status);
  const bool is_about_request = absl::IsInvalidArgument(run.status) ||
                                absl::IsOutOfRange(run.status) || absl::IsNotFound(run.status) ||
                                absl::IsResourceExhausted(run.status);
  const bool is_clear = is_about_request && !detail.message().empty() &&
                        detail.reason() != absl::StatusCodeToString(run.status.code()) &&
                        v1::ErrorDetail().ParseFromString(detail.SerializeAsString());
  return is_clear ? "" : absl::StrCat("an unclear error: ", run.status.ToString());
}

std::string CompareFuzzRuns(const FuzzRun& first, const FuzzRun& second) {
  for (const FuzzRun* run : {&first, &second}) {
    if (std::string fault = CheckFuzzRun(*run); !fault.empty()) return fault;
  }
  // With both a bad row and too large a result, either error is right.
  const bool either =
      !first.status.ok() && !second.status.ok() &&
      (absl::IsResourceExhausted(first.status) || absl::IsResourceExhausted(second.status));
  if (first.status != second.status && !either) {
    return absl::StrCat(first.status.ToString(), ", but then ", second.status.ToString());
  }
  if (!first.status.ok() || FuzzDifferencer::Equals(*first.response, *second.response)) return "";
  return absl::StrCat(first.response->ShortDebugString(), ", but then ",
                      second.response->ShortDebugString());
}

// Carries a call as a stream's message, and keeps what was parsed and answered.
class FuzzTransport final : public Transport {
 public:
  FuzzTransport(grpc::ByteBuffer& bytes, const Envelope& envelope)
      : bytes_(bytes), envelope_(envelope), size_(static_cast<int64_t>(bytes.Length())) {}

  int64_t request_bytes() const override { return size_; }

  ParsedSize Measure(const google::protobuf::Descriptor& type) override {
    return MeasureMessage(bytes_, envelope_.offset, envelope_.size, type);
  }

  absl::StatusOr<DetachedRows> ParseRequest(RowBuffers& buffers, FuzzMessage& request) override {
    auto rows = ParseAndFree(bytes_, envelope_.offset, envelope_.size, buffers, request);
    if (rows.ok()) parsed = request.SerializeAsString();
    return rows;
  }

  void SetResponse(const FuzzMessage& response) override {
    run_.response.reset(response.New());
    run_.response->CopyFrom(response);
    ClearByName(*run_.response, "execution");
    ClearByName(*run_.response, "shared_arrays");
  }

  // A second end throws.
  void End(const absl::Status& status) override {
    run_.status = status;
    std::shared_ptr<std::promise<void>>(ended_)->set_value();
  }

  FuzzRun Await() {
    ended_->get_future().wait();
    return std::move(run_);
  }

  std::optional<std::string> parsed;

 private:
  grpc::ByteBuffer& bytes_;
  const Envelope& envelope_;
  const int64_t size_;
  FuzzRun run_;
  const std::shared_ptr<std::promise<void>> ended_ = std::make_shared<std::promise<void>>();
};

// The script as the request that should have given it.
v1::EditBitsRequest ScriptAsRequest(const BitScript& script) {
  v1::EditBitsRequest request;
  size_t used = 0;
  const auto take_data = [&](int64_t bytes) {
    return script.data.substr(std::exchange(used, used + bytes), bytes);
  };
  if (script.open) {
    request.mutable_open()->set_data(take_data(script.open->data_bytes));
    request.mutable_open()->set_size_bits(script.open->size_bits);
  }
  for (const BitOp& op : script.ops) {
    v1::BitOp& added = *request.add_ops();
    const auto* kind = v1::BitOp::descriptor()->FindFieldByNumber(static_cast<int>(op.kind) + 1);
    FuzzMessage& body = *v1::BitOp::GetReflection()->MutableMessage(&added, kind);
    const auto& reflection = *body.GetReflection();
    for (int index = 0; index < body.GetDescriptor()->field_count(); ++index) {
      const auto* field = body.GetDescriptor()->field(index);
      if (field->name() == "data") {
        reflection.SetString(&body, field, take_data(op.argument));
      } else if (field->name() == "value") {
        reflection.SetBool(&body, field, op.argument != 0);
      } else {
        const bool counts = field->name() == "count";
        reflection.SetInt64(&body, field, index == 0 ? op.start : counts ? op.count : op.argument);
      }
    }
  }
  return request;
}

std::string CompareBitReaders(const std::string& wire, const BitSession::Message& decoded) {
  if (!decoded.refusal.ok()) return CheckFuzzRun({decoded.refusal});
  v1::EditBitsRequest parsed;
  if (!parsed.ParseFromString(wire)) return "ops were read from what protobuf refuses";
  if (parsed.has_open() && !parsed.open().has_size_bits()) {
    parsed.mutable_open()->set_size_bits(8 * std::ssize(parsed.open().data()));
  }
  const bool same = FuzzDifferencer::Equals(parsed, ScriptAsRequest(decoded.script));
  return same ? "" : "other ops were read than protobuf's";
}

}  // namespace

class RequestJudge::Impl final : private PatternCacheObserver, private MethodMetrics {
 public:
  explicit Impl(std::unique_ptr<Backend> device)
      : whole_(*this, 256 << 10, nullptr), cut_(*this, 16, nullptr) {
    if (device != nullptr) on_device_.emplace(*this, 256 << 10, std::move(device));
    const Descriptor file(memfd_create("fuzz", MFD_ALLOW_SEALING));
    if (ftruncate(file.get(), kFuzzRegionBytes) != 0 ||
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
      std::abort();
    }
    region_id_ = regions_.Attach({}, file.get()).value();
  }

  RequestVerdict Judge(uint8_t options, const std::string& message) {
    const std::string wire = absl::StrReplaceAll(message, {{std::string(kFuzzRegion), region_id_}});
    slice_bytes_ = (options & kFuzzSliced) != 0 ? 1 + wire.size() % 7 : wire.size() + 1;
    Service& second = (options & kFuzzDevice) != 0 && on_device_ ? *on_device_ : cut_;
    const bool large = (options & kFuzzLarge) == kFuzzLarge;
    return (options & kFuzzBits) != 0 ? JudgeBits(wire, second, large)
                                      : JudgeOperation(wire, second, large);
  }

 private:
  struct Service {
    Service(Impl& owner, int64_t batch_bytes, std::unique_ptr<Backend> device)
        : scheduler({.max_response_bytes = kFuzzResponseBytes},
                    MakeCpuBackend({.threads = 1, .batch_bytes = batch_bytes}),
                    Listed(std::move(device)), observer),
          context{.scheduler = scheduler,
                  .patterns = owner.patterns_,
                  .regions = owner.regions_,
                  .row_buffers = owner.row_buffers_,
                  .gate = owner.gate_,
                  .bits = owner.bits_,
                  .max_request_bytes = kFuzzRequestBytes,
                  .limits = {{"max-distance-cells", 1 << 22},
                             {"max-row-distance-cells", 1 << 20},
                             {"max-row-bytes", SchedulerOptions().max_row_bytes}}} {}

    static std::vector<std::unique_ptr<Backend>> Listed(std::unique_ptr<Backend> device) {
      std::vector<std::unique_ptr<Backend>> list;
      if (device != nullptr) list.push_back(std::move(device));
      return list;
    }

    SchedulerObserver observer;
    Scheduler scheduler;
    ServiceContext context;
  };

  std::string_view name() const override { return "Fuzz"; }
  void CountCall(absl::StatusCode /*code*/, absl::Duration /*time*/,
                 std::optional<absl::Duration> /*queue_time*/) override {}

  void RefillRegion() {
    const absl::Span<char> bytes = regions_.Find(region_id_)->bytes();
    constexpr std::string_view kText = "disk full\r\nan Érror \xff\n\n10.0.0.1\n";
    for (size_t at = 0; at < bytes.size(); ++at) bytes[at] = kText[at % kText.size()];
    constexpr int32_t kOffsets[] = {0, 0, 9, 11, 23, 23, 64, 65, 130, 200, 1000, 500};
    std::memcpy(&bytes[1024], kOffsets, sizeof(kOffsets));
  }

  RequestVerdict JudgeOperation(const std::string& wire, Service& second, bool large) {
    grpc::ByteBuffer bytes = InSlices(wire, slice_bytes_);
    const Envelope envelope = ReadEnvelope(bytes);
    if (!envelope.status.ok()) return {"", envelope.status, CheckFuzzRun({envelope.status})};
    const auto* field = v1::StreamRequest::descriptor()->FindFieldByNumber(envelope.operation);
    std::optional<std::string> parsed;
    const FuzzRun run = Run(whole_, wire, envelope, parsed);
    RequestVerdict verdict = {std::string(field->name()), run.status};

    v1::StreamRequest whole;
    const bool parses = whole.ParseFromString(wire);
    const FuzzMessage& body = v1::StreamRequest::GetReflection()->GetMessage(whole, field);
    if (parsed && (!parses || *parsed != body.SerializeAsString())) {
      verdict.fault = "another request was read than protobuf's";
    } else if (large) {
      verdict.fault = CompareDetached(wire.substr(envelope.offset, envelope.size), body);
    }
    if (verdict.fault.empty()) {
      verdict.fault = CompareFuzzRuns(run, Run(second, wire, envelope, parsed));
    }
    return verdict;
  }

  FuzzRun Run(Service& service, const std::string& wire, const Envelope& envelope,
              std::optional<std::string>& parsed) {
    // In the order of StreamRequest's fields.
    constexpr std::unique_ptr<Codec> (*kMakers[])() = {
        MakeTransformCodec, MakeSearchCodec,       MakeHashCodec,    MakeHashWindowsCodec,
        MakeMinHashCodec,   MakeEditDistanceCodec, MakeNearestCodec, MakeMultiplyCodec};
    RefillRegion();
    grpc::ByteBuffer bytes = InSlices(wire, slice_bytes_);
    FuzzTransport transport(bytes, envelope);
    Call call(service.context, *this, transport, kFuzzTimeout, &client_);
    call.Run(kMakers[envelope.operation - 1]());
    FuzzRun run = transport.Await();
    parsed = transport.parsed;
    return run;
  }

  // Puts large rows before or after the request, where the reader that detaches them must agree
  // with protobuf.
  std::string CompareDetached(const std::string& request, const FuzzMessage& type) {
    const auto* input = type.GetDescriptor()->FindFieldByName("input");
    if (input == nullptr) return "";
    const auto packed_of = [&](FuzzMessage& message) {
      FuzzMessage* rows = message.GetReflection()->MutableMessage(&message, input);
      return static_cast<v1::Rows*>(rows)->mutable_packed();
    };
    const std::unique_ptr<FuzzMessage> expected(type.New());
    packed_of(*expected)->set_data(std::string(RowBuffers::kMinBytes, 'x'));
    const std::string rows = expected->SerializeAsString();
    const std::string wire = request.size() % 2 == 0 ? rows + request : request + rows;

    const std::unique_ptr<FuzzMessage> got(type.New());
    grpc::ByteBuffer bytes = InSlices(wire, 4096 + slice_bytes_);
    const auto size = static_cast<int>(wire.size());
    if (MeasureMessage(bytes, 0, size, *type.GetDescriptor()).fields > size) {
      return "more fields were counted than fit";
    }
    const auto detached = ParseAndFree(bytes, 0, size, row_buffers_, *got);
    if (detached.ok() != expected->ParseFromString(wire)) return "only one reader took large rows";
    if (!detached.ok()) return CheckFuzzRun({detached.status()});
    if (detached->buffer != nullptr) packed_of(*got)->set_data(std::string(detached->data));
    return FuzzDifferencer::Equals(*got, *expected) ? "" : "large rows were read differently";
  }

  RequestVerdict JudgeBits(const std::string& wire, Service& second, bool large) {
    const auto decode = [&](const std::string& message, Service& service) {
      grpc::ByteBuffer bytes = InSlices(message, slice_bytes_ + message.size() / 64);
      return DecodeBitMessage(bytes, service.context);
    };
    std::string fault = CompareBitReaders(wire, decode(wire, whole_));
    if (fault.empty() && large) {
      v1::EditBitsRequest padding;
      padding.add_ops()->mutable_write()->set_data(std::string(1 << 20, 'x'));
      const std::string padded = padding.SerializeAsString() + wire;
      fault = CompareBitReaders(padded, decode(padded, whole_));
    }
    const FuzzRun run = RunBits(whole_, decode(wire, whole_));
    if (fault.empty()) fault = CompareFuzzRuns(run, RunBits(second, decode(wire, second)));
    return {"edit_bits", run.status, fault};
  }

  FuzzRun RunBits(Service& service, BitSession::Message message) {
    BitSession session(service.scheduler, bits_, client_, kFuzzResponseBytes, name(), {});
    const auto apply = [&](BitSession::Message& next) {
      const auto result = std::make_shared<std::promise<BitSession::Result>>();
      session.Run(next,
                  [result](BitSession::Result given) { result->set_value(std::move(given)); });
      return result->get_future().get();
    };
    if (!message.script.open) {
      BitSession::Message opening = {
          .script = {.open = {{4000, 300}}, .data = std::string(300, 'Z')}};
      std::ignore = apply(opening);
    }
    const BitSession::Result result = apply(message);
    auto response = std::make_unique<v1::EditBitsResponse>();
    if (!response->ParseFromString(Flatten(EncodeBitResult(message.script, result))) ||
        (result.answer.status.ok() && response->results_size() != std::ssize(message.script.ops))) {
      return {absl::InternalError("the reply is malformed")};
    }
    response->clear_execution();
    return {result.answer.status, std::move(response)};
  }

  PatternCache patterns_{{.max_idle_bytes = 8 << 20, .threads = 1}, *this};
  RegionTable regions_{{}, [](absl::Span<char> /*bytes*/) { return nullptr; }};
  RowBuffers row_buffers_{kFuzzRequestBytes, [](absl::Span<char> /*bytes*/) { return nullptr; }};
  CallGate gate_;
  Account client_;
  BitQuota bits_{{.max_buffer_bytes = 128 << 10, .max_work_bytes = 4 << 20}};
  Service whole_;
  Service cut_;
  std::optional<Service> on_device_;
  std::string region_id_;
  size_t slice_bytes_ = 1;
};

RequestJudge::RequestJudge(std::unique_ptr<Backend> device)
    : impl_(std::make_unique<Impl>(std::move(device))) {}

RequestJudge::~RequestJudge() = default;

RequestVerdict RequestJudge::Judge(std::string_view input) {
  if (input.empty()) return {};
  return impl_->Judge(input[0], std::string(input.substr(1)));
}

}  // namespace warpstring
