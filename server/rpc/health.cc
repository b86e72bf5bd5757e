#include "server/rpc/health.h"

#include <utility>
#include <vector>

#include "server/health.pb.h"
#include "server/rpc/inflate.h"
#include "server/rpc/wire.h"

namespace warpstring {
namespace {

using HealthQuestion = grpc::health::v1::HealthCheckRequest;
using HealthAnswer = grpc::health::v1::HealthCheckResponse;

constexpr size_t kMaxQuestionBytes = 1024;
constexpr char kServiceName[] = "warpstring.v1.StringService";

bool ParseQuestion(grpc::ByteBuffer& bytes, HealthQuestion& question) {
  if (bytes.Length() > kMaxQuestionBytes) return false;
  if (IsCompressed(bytes) && !Inflate(bytes, kMaxQuestionBytes, nullptr).ok()) return false;
  grpc::Slice flat;
  return bytes.DumpToSingleSlice(&flat).ok() &&
         question.ParseFromArray(flat.begin(), static_cast<int>(flat.size()));
}

}  // namespace

// A watcher is idle while it is in `watchers_`. Whoever takes it out goes on with it.
class Health::Question final : public StreamReactor {
 public:
  Question(Health& owner, grpc::CallbackServerContext& context, bool watches)
      : owner_(owner), watches_(watches), charge_(owner.reception_.ChargeUnlimitedCall(context)) {
    StartRead(&bytes_);
  }

  void OnReadDone(bool ok) override {
    HealthQuestion request;
    if (!ok || !ParseQuestion(bytes_, request)) {
      bytes_.Clear();
      Finish({grpc::StatusCode::INVALID_ARGUMENT, "this is not a HealthCheckRequest"});
    } else if (request.service().empty() || request.service() == kServiceName) {
      std::unique_lock lock(owner_.mutex_);
      const bool serving = owner_.serving_;
      lock.unlock();
      Tell(serving ? HealthAnswer::SERVING : HealthAnswer::NOT_SERVING);
    } else if (watches_) {
      Tell(HealthAnswer::SERVICE_UNKNOWN);
    } else {
      Finish({grpc::StatusCode::NOT_FOUND, "there is no such service"});
    }
  }

  void Tell(HealthAnswer::ServingStatus status) {
    told_ = status;
    HealthAnswer answer;
    answer.set_status(status);
    Serialize(answer).Swap(&bytes_);
    if (watches_) {
      StartWrite(&bytes_);
    } else {
      StartWriteAndFinish(&bytes_, {}, grpc::Status::OK);
    }
  }

  void OnWriteDone(bool ok) override {
    std::unique_lock lock(owner_.mutex_);
    if (!ok || cancelled_) {
      lock.unlock();
      Finish(grpc::Status::CANCELLED);
    } else if (told_ == HealthAnswer::SERVING && !owner_.serving_) {
      lock.unlock();
      Tell(HealthAnswer::NOT_SERVING);
    } else {
      owner_.watchers_.insert(this);
    }
  }

  void OnCancel() override {
    std::unique_lock lock(owner_.mutex_);
    cancelled_ = true;
    const bool idle = owner_.watchers_.erase(this) > 0;
    lock.unlock();
    if (idle) Finish(grpc::Status::CANCELLED);
  }

  void OnDone() override { delete this; }

  HealthAnswer::ServingStatus told() const { return told_; }

 private:
  Health& owner_;
  const bool watches_;
  const Connection::Charge charge_;
  grpc::ByteBuffer bytes_;
  HealthAnswer::ServingStatus told_ = HealthAnswer::UNKNOWN;
  bool cancelled_ = false;
};

StreamReactor* Health::Check(grpc::CallbackServerContext& context) {
  return new Question(*this, context, /*watches=*/false);
}

StreamReactor* Health::Watch(grpc::CallbackServerContext& context) {
  return new Question(*this, context, /*watches=*/true);
}

void Health::Fail() {
  std::vector<Question*> misinformed;
  std::unique_lock lock(mutex_);
  serving_ = false;
  for (Question* watcher : watchers_) {
    if (watcher->told() == HealthAnswer::SERVING) misinformed.push_back(watcher);
  }
  for (Question* watcher : misinformed) watchers_.erase(watcher);
  lock.unlock();
  for (Question* watcher : misinformed) watcher->Tell(HealthAnswer::NOT_SERVING);
}

}  // namespace warpstring
