#include "client/lib/access.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <utility>

#include "client/lib/credentials.h"
#include "client/lib/explain.h"
#include "tests/client/fake_server.h"
#include "tests/client/scratch.h"

namespace warpstring::client {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using namespace std::string_literals;

FakeServer::Handlers AnswersHash() {
  return {.hash = [](const auto&) { return v1::HashResponse(); }};
}

std::string WhyRefused(const ClientOptions& options) {
  const absl::Status status = Client::Create(options).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  return std::string(status.message());
}

TEST(TokenTest, TravelsAsABearerAndIsNeverQuoted) {
  FakeServer server(AnswersHash());
  server.RequireToken("right+/=");
  const auto hash = [&server](const std::string& token) {
    return Client::Create({.address = server.address(), .token = token}).value().Hash({}).status();
  };
  EXPECT_EQ(hash("right+/="), absl::OkStatus());
  EXPECT_THAT(hash("").ToString(), HasSubstr("without a token"));
  EXPECT_THAT(hash("hunter2").ToString(),
              AllOf(HasSubstr("UNAUTHENTICATED"), HasSubstr("[token]"), Not(HasSubstr("hunter2"))));
}

TEST(TokenTest, BadBytesAreRefusedWithoutBeingQuoted) {
  const Scratch scratch;
  for (const std::string& middle :
       {"\n"s, "\r"s, "\r\n"s, " "s, "\t"s, "\0"s, "\x7F"s, "\xC3\xA9"s, std::string(4096, 'x')}) {
    const std::string token = "hunter2" + middle + "hunter2";
    const auto safe = AllOf(HasSubstr("the token"), Not(HasSubstr("hunter2")));
    EXPECT_THAT(WhyRefused({.token = token}), safe);
    EXPECT_THAT(WhyRefused({.token_file = scratch.Write("token", token)}), safe);
  }
  EXPECT_THAT(WhyRefused({.token = "hunter2\n"}), HasSubstr("line break"));
}

TEST(TokenTest, AFileMayPadIt) {
  const Scratch scratch;
  for (const char* bytes : {"t", "t\n", "t\r\n", "\xEF\xBB\xBFt\r\n", "# Since May\n\n t \n\n"}) {
    EXPECT_EQ(ReadToken({.token_file = scratch.Write("token", bytes)}).value(), "t");
  }
}

TEST(TokenTest, RefusesAFileWithoutOne) {
  const Scratch scratch;
  EXPECT_THAT(WhyRefused({.token_file = scratch.Write("token", "\n")}), HasSubstr("no token"));
  EXPECT_THAT(WhyRefused({.token_file = scratch.Path("")}), HasSubstr("directory"));
  EXPECT_THAT(WhyRefused({.token_file = "/dev/zero"}), HasSubstr("over 4 MiB"));
  EXPECT_THAT(WhyRefused({.token_file = scratch.Path("hunter2")}),
              AllOf(HasSubstr("No such file"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(WhyRefused({.token = "a", .token_file = "b"}), HasSubstr("not both"));
}

TEST(TokenTest, ARefusedCallTriesTheFilesNewToken) {
  const Scratch scratch;
  FakeServer server(AnswersHash());
  const Client client =
      Client::Create({.address = server.address(), .token_file = scratch.Write("token", "old")})
          .value();
  server.RequireToken("new");
  EXPECT_EQ(client.Hash({}).status().code(), absl::StatusCode::kUnauthenticated);
  scratch.Write("token", "new");
  EXPECT_EQ(client.Hash({}).status(), absl::OkStatus());
}

TEST(TokenTest, ABrokenFileLeavesTheLastGoodToken) {
  const Scratch scratch;
  const std::string path = scratch.Write("token", "old");
  const auto access = Access::Create({.token_file = path}).value();
  const auto pool = access->Current()->pool;
  for (const char* bytes : {"", "two\nlines"}) {
    scratch.Write("token", bytes);
    EXPECT_EQ(access->Refresh()->token, "old");
  }
  std::filesystem::remove(path);
  EXPECT_EQ(access->Refresh()->token, "old");
  scratch.Write("token", "new");
  EXPECT_EQ(access->Refresh()->token, "new");
  EXPECT_EQ(access->Current()->pool, pool);
}

// What gRPC 1.51 and 1.83 say. tests/e2e provokes each for real, with the version that was built.
TEST(ExplainTest, KnowsTheWordsOfEachVersion) {
  const ClientOptions tls = {.tls = TlsOptions()};
  const std::pair<const char*, const char*> cases[] = {
      {"Ssl handshake failed: SSL_ERROR_SSL: error:0A000086:SSL routines::certificate verify "
       "failed",
       "not trusted"},
      {"Tls handshake failed: OPENSSL_internal:CERTIFICATE_VERIFY_FAILED", "not trusted"},
      {"Peer name h is not in peer certificate", "another name"},
      {"Ssl handshake failed: SSL routines::wrong version number", "does not use TLS"},
      {"Handshake read failed (Socket closed)", "server uses TLS"},
      {"Socket closed", "client certificate"},
      {"DNS resolution failed for h:1: C-ares status is not ARES_SUCCESS", "no address"},
      {"errors resolving h:1: [field:hostname lookup error]", "no address"},
      {"Failed to connect to remote host: Connection refused", "no server answers"}};
  for (const auto& [cause, advice] : cases) {
    EXPECT_THAT(ExplainNoConnection("h:1", tls, cause), AllOf(HasSubstr(advice), HasSubstr(cause)));
  }
  EXPECT_THAT(ExplainNoConnection("h:1", {}, "Socket closed"), HasSubstr("plain-text"));
}

}  // namespace
}  // namespace warpstring::client
