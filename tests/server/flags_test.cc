#include "server/app/flags.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "server/app/byte_size.h"
#include "tests/server/scratch_folder.h"

namespace warpstring {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Variables = std::vector<std::pair<const char*, const char*>>;

absl::StatusOr<CommandLine> Parse(std::vector<const char*> flags, const Variables& variables = {}) {
  flags.insert(flags.begin(), "warpstring-server");
  for (const auto& [name, value] : variables) setenv(name, value, 1);
  auto command = ParseCommandLine(static_cast<int>(flags.size()), flags.data());
  for (const auto& [name, value] : variables) unsetenv(name);
  return command;
}

ServerOptions Options(std::vector<const char*> flags, const Variables& variables = {}) {
  const auto command = Parse(std::move(flags), variables);
  EXPECT_EQ(command.status(), absl::OkStatus());
  return command.value_or(CommandLine{}).options;
}

std::string Error(std::vector<const char*> flags, const Variables& variables = {}) {
  return std::string(Parse(std::move(flags), variables).status().message());
}

std::vector<std::string> Listen(const ServerOptions& options) {
  std::vector<std::string> texts;
  texts.reserve(options.listen.size());
  for (const Address& address : options.listen) texts.push_back(address.ToString());
  return texts;
}

TEST(FlagsTest, Defaults) {
  const ServerOptions options = Options({});
  EXPECT_THAT(Listen(options), ElementsAre("127.0.0.1:50051"));
  EXPECT_EQ(options.metrics_listen.ToString(), "127.0.0.1:9464");
  EXPECT_EQ(options.backend, BackendChoice::kAuto);
  EXPECT_EQ(options.max_request_bytes, 128 << 20);
  EXPECT_EQ(options.drain_time, absl::Seconds(25));
}

TEST(FlagsTest, EachFlagSetsItsOption) {
  const ServerOptions options =
      Options({"--listen=[::1]:1", "--listen", "unix:///run/w", "--metrics-listen=0.0.0.0:2",
               "--backend=cuda", "--cuda-streams=3", "--cpu-threads=4", "--max-device-bytes=5GiB",
               "--max-batch-bytes=6KiB", "--max-batch-delay-us=7", "--max-request-bytes=8",
               "--max-row-bytes=9", "--max-response-bytes=10", "--max-queue-bytes=11MB",
               "--max-unsent-bytes=12", "--pattern-cache-bytes=13", "--drain-seconds=14"});
  EXPECT_THAT(Listen(options), ElementsAre("[::1]:1", "unix:/run/w"));
  EXPECT_EQ(options.metrics_listen.ToString(), "0.0.0.0:2");
  EXPECT_EQ(options.backend, BackendChoice::kCuda);
  EXPECT_EQ(options.cuda.streams, 3);
  EXPECT_EQ(options.cpu.threads, 4);
  EXPECT_EQ(options.cuda.max_device_bytes, int64_t{5} << 30);
  EXPECT_EQ(options.cuda.batch_bytes, 6 << 10);
  EXPECT_EQ(options.cpu.batch_bytes, 6 << 10);
  EXPECT_EQ(options.scheduler.max_batch_delay, absl::Microseconds(7));
  EXPECT_EQ(options.max_request_bytes, 8);
  EXPECT_EQ(options.scheduler.max_row_bytes, 9);
  EXPECT_EQ(options.scheduler.max_response_bytes, 10);
  EXPECT_EQ(options.scheduler.max_queue_bytes, 11'000'000);
  EXPECT_EQ(options.scheduler.max_unsent_bytes, 12);
  EXPECT_EQ(options.patterns.max_idle_bytes, 13);
  EXPECT_EQ(options.drain_time, absl::Seconds(14));
}

TEST(FlagsTest, OneClientGetsHalfOfSharedMemoryUnlessToldOtherwise) {
  EXPECT_EQ(Options({}).shm.socket, "");
  EXPECT_EQ(Options({}).shm.client_bytes(), int64_t{4} << 30);
  EXPECT_EQ(Options({"--max-shm-bytes=10"}).shm.client_bytes(), 5);
  EXPECT_EQ(Options({"--max-shm-bytes=10", "--max-client-shm-bytes=10"}).shm.client_bytes(), 10);
  EXPECT_THAT(Error({"--max-shm-bytes=10", "--max-client-shm-bytes=11"}),
              HasSubstr("must not exceed --max-shm-bytes"));
}

TEST(FlagsTest, VariablesFillInForFlags) {
  const ServerOptions options =
      Options({"--cpu-threads=2"}, {{"WARPSTRING_CPU_THREADS", "3"},
                                    {"WARPSTRING_MAX_BATCH_DELAY_US", "4"},
                                    {"WARPSTRING_LISTEN", "0.0.0.0:5,unix:w"},
                                    {"WARPSTRING_ALLOW_UNAUTHENTICATED", "true"}});
  EXPECT_EQ(options.cpu.threads, 2);
  EXPECT_EQ(options.scheduler.max_batch_delay, absl::Microseconds(4));
  EXPECT_THAT(Listen(options), ElementsAre("0.0.0.0:5", "unix:w"));
}

TEST(FlagsTest, RefusesBadValuesByName) {
  for (const std::string flag : {"--backend=tpu",
                                 "--cuda-streams=0",
                                 "--devices=0,first",
                                 "--cpu-threads=-1",
                                 "--cpu-threads=1.5",
                                 "--max-batch-bytes=257MiB",
                                 "--max-request-bytes=0",
                                 "--max-response-bytes=2GiB",
                                 "--max-shared-request-bytes=2GiB",
                                 "--pattern-cache-bytes=3GiB",
                                 "--max-row-bytes=big",
                                 "--max-queue-bytes=4095",
                                 "--drain-seconds=0",
                                 "--listen=50051",
                                 "--listen=::1:5",
                                 "--listen=localhost:65536",
                                 "--listen=:5",
                                 "--listen=unix:",
                                 "--metrics-listen=unix:w",
                                 "--metrics-listen=127.0.0.1:50051",
                                 "--unknown",
                                 "--log-format=xml",
                                 "--drain-delay-seconds=25",
                                 "--max-connection-age-seconds=-1",
                                 "--tls-cert=c",
                                 "--tls-key=k",
                                 "--tls-client-ca=a"}) {
    EXPECT_THAT(Error({flag.c_str()}), HasSubstr(flag.substr(0, flag.find('='))));
  }
  EXPECT_THAT(Error({}, {{"WARPSTRING_BACKEND", "tpu"}}), HasSubstr("WARPSTRING_BACKEND"));
  EXPECT_THAT(Error({}, {{"WARPSTRING_ALLOW_UNAUTHENTICATED", "maybe"}}),
              HasSubstr("--allow-unauthenticated"));
  EXPECT_THAT(Error({"--listen=unix:w", "--listen=unix:w"}), HasSubstr("twice"));
}

TEST(FlagsTest, OneItemMustFitInTheTotal) {
  EXPECT_EQ(Error({"--max-request-bytes=2MiB", "--max-queue-bytes=1MiB"}),
            "--max-request-bytes (2MiB) must not exceed --max-queue-bytes (1MiB)");
  EXPECT_THAT(Error({"--max-unsent-bytes=1"}, {{"WARPSTRING_MAX_RESPONSE_BYTES", "2"}}),
              HasSubstr("must not exceed"));
  const ServerOptions options = Options({"--max-queue-bytes=1MiB", "--max-unsent-bytes=2MiB"});
  EXPECT_EQ(options.max_request_bytes, 1 << 20);
  EXPECT_EQ(options.scheduler.max_response_bytes, 2 << 20);
}

TEST(FlagsTest, PublicAddressNeedsConsent) {
  for (const char* address : {"0.0.0.0:1", "[::]:1", "128.0.0.1:1", "127.0.0.1.example:1"}) {
    EXPECT_THAT(Error({"--listen", address}), HasSubstr("--allow-unauthenticated"));
    EXPECT_THAT(Error({"--listen", address}, {{"WARPSTRING_ALLOW_UNAUTHENTICATED", "false"}}),
                HasSubstr("--allow-unauthenticated"));
    EXPECT_EQ(Error({"--listen", address, "--allow-unauthenticated"}), "");
    EXPECT_EQ(Error({"--listen", address, "--token-file=t"}), "");
    EXPECT_EQ(Error({"--listen", address, "--tls-cert=c", "--tls-key=k", "--tls-client-ca=a"}), "");
    EXPECT_THAT(Error({"--listen", address, "--tls-cert=c", "--tls-key=k"}), HasSubstr("needs"));
    EXPECT_THAT(Error({"--listen", address, "--token-file", ""}), HasSubstr("--token-file"));
  }
  for (const char* address : {"localhost:1", "127.8.9.1:1", "[::1]:1", "unix:w"}) {
    EXPECT_EQ(Error({"--listen", address}), "");
  }
}

TEST(FlagsTest, HelpShowsVariablesAndDefaults) {
  const std::string help = Parse({"--help"}).value().reply;
  EXPECT_THAT(help, HasSubstr("WARPSTRING_MAX_REQUEST_BYTES"));
  EXPECT_THAT(help, HasSubstr("128MiB"));
}

class ConfigTest : public testing::Test {
 protected:
  const char* Config(const std::string& text) {
    folder_.Write("w.toml", text);
    return flag_.c_str();
  }

  ScratchFolder folder_;
  const std::string path_ = folder_.Path("w.toml");
  const std::string flag_ = "--config=" + path_;
};

TEST_F(ConfigTest, ReadsEveryKindOfValue) {
  const ServerOptions options = Options({Config(R"(
      listen = ["0.0.0.0:1", 'unix:a,b']  # A comment.
      allow-unauthenticated = true
      backend = "cpu"
      max-row-bytes = "2MiB"
      max-request-bytes = 1_000
      drain-delay-seconds = 3
      token-file = "secrets/tokens"
      patterns-dir = "/etc/patterns")")});
  EXPECT_THAT(Listen(options), ElementsAre("0.0.0.0:1", "unix:a,b"));
  EXPECT_TRUE(options.allow_unauthenticated);
  EXPECT_EQ(options.backend, BackendChoice::kCpu);
  EXPECT_EQ(options.scheduler.max_row_bytes, 2 << 20);
  EXPECT_EQ(options.max_request_bytes, 1000);
  EXPECT_EQ(options.drain_delay, absl::Seconds(3));
  EXPECT_EQ(options.access.token_file, folder_.Path("secrets/tokens"));
  EXPECT_EQ(options.patterns_dir, "/etc/patterns");
}

TEST_F(ConfigTest, DevicesAreAListOfNumbers) {
  Config("devices = [1, 3]\n");
  EXPECT_THAT(Options({}, {{"WARPSTRING_CONFIG", path_.c_str()}}).cuda.devices, ElementsAre(1, 3));
  EXPECT_THAT(Options({"--devices=2,0"}).cuda.devices, ElementsAre(2, 0));
}

TEST_F(ConfigTest, FlagBeatsVariableBeatsFile) {
  Config(
      "\xEF\xBB\xBF"
      "cpu-threads = 1\r\ncuda-streams = 1\r\ndrain-seconds = 1\r\nbackend = 'cpu'\r\n"
      "listen = ['unix:a', 'unix:b']\r\nallow-unauthenticated = true\r\n");
  const ServerOptions options = Options({"--cpu-threads=3", "--backend=auto", "--listen=unix:c"},
                                        {{"WARPSTRING_CONFIG", path_.c_str()},
                                         {"WARPSTRING_CPU_THREADS", "2"},
                                         {"WARPSTRING_CUDA_STREAMS", "2"},
                                         {"WARPSTRING_ALLOW_UNAUTHENTICATED", "false"}});
  EXPECT_EQ(options.cpu.threads, 3);
  EXPECT_EQ(options.cuda.streams, 2);
  EXPECT_EQ(options.drain_time, absl::Seconds(1));
  EXPECT_EQ(options.backend, BackendChoice::kAuto);
  EXPECT_THAT(Listen(options), ElementsAre("unix:c"));
  EXPECT_FALSE(options.allow_unauthenticated);
}

TEST_F(ConfigTest, ErrorNamesFileLineKeyAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"\nlisen = 'a'", ":2: lisen: unknown key"},
      {"[server]\nbackend = 'cpu'", ":1: server: unknown key"},
      {"config = 'other.toml'", ":1: config: unknown key"},
      {"cpu_threads = 1", ":1: cpu_threads: unknown key; write cpu-threads"},
      {"cpu-threads = -1", ":1: cpu-threads: '-1' is not a whole number from 0 to 1024"},
      {"cpu-threads = 1.5", ":1: cpu-threads: the value must be a whole number"},
      {"backend = 'tpu'", ":1: backend: 'tpu' is not auto, cuda or cpu"},
      {"backend = []", ":1: backend: the value must be a string"},
      {"max-row-bytes = 'big'", ":1: max-row-bytes: 'big' is not a size"},
      {"allow-unauthenticated = 'no'", ":1: allow-unauthenticated: the value must be true or"},
      {"listen = []", ":1: listen: it needs an address"},
      {"listen = ['unix:a', 1]", ":1: listen: the value must be a string or an array of strings"},
      {"token-file = ''", ":1: token-file: the path is empty"},
      {"backend = cpu", ":1:11: not TOML: "},
      {"backend = 'cpu'\nbackend = 'cpu'", ":2:11: not TOML: "}};
  for (const auto& [text, error] : cases) {
    // A flag that overrides a bad value does not hide it.
    EXPECT_THAT(Error({Config(text), "--backend=cpu"}), HasSubstr(path_ + error));
  }
  EXPECT_THAT(Error({Config("max-request-bytes = '2MiB'"), "--max-queue-bytes=1MiB"}),
              HasSubstr("must not exceed"));
}

TEST_F(ConfigTest, FileMustExist) {
  EXPECT_EQ(Error({flag_.c_str()}),
            "--config: cannot read " + path_ + ": No such file or directory");
}

TEST(ByteSizeTest, ReadsUnits) {
  EXPECT_EQ(ParseByteSize("0"), 0);
  EXPECT_EQ(ParseByteSize("17B"), 17);
  EXPECT_EQ(ParseByteSize("2kb"), 2000);
  EXPECT_EQ(ParseByteSize("64 MiB"), 64 << 20);
  EXPECT_EQ(ParseByteSize("3TiB"), int64_t{3} << 40);
  for (const char* bad : {"", "MiB", "-1", "1.5GiB", "1M", "8388608TiB", "99999999999999999999"}) {
    EXPECT_EQ(ParseByteSize(bad), std::nullopt) << bad;
  }
}

TEST(ByteSizeTest, WritesExactly) {
  EXPECT_EQ(FormatByteSize(0), "0");
  EXPECT_EQ(FormatByteSize(1000), "1000B");
  EXPECT_EQ(FormatByteSize(1536 << 20), "1536MiB");
}

}  // namespace
}  // namespace warpstring
