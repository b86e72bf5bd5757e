#include "server/net/frame_meter.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace warpstring {
namespace {

class FrameMeterTest : public testing::Test {
 protected:
  enum Type : uint8_t { kData = 0, kHeaders = 1, kReset = 3, kPing = 6 };

  static std::string BigEndian(uint32_t number, int size) {
    std::string bytes;
    while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
    return bytes;
  }

  static std::string Frame(Type type, uint32_t call, const std::string& body, int flags = 0) {
    return BigEndian(body.size(), 3) + BigEndian(type << 8 | flags, 2) + BigEndian(call, 4) + body;
  }

  static std::string Message(size_t size) {
    return BigEndian(0, 1) + BigEndian(size, 4) + std::string(size, '\1');
  }

  // In frames of `each` bytes.
  static std::string Data(uint32_t call, const std::string& bytes, size_t each) {
    std::string frames;
    for (size_t at = 0; at < bytes.size(); at += each) {
      frames += Frame(kData, call, bytes.substr(at, each));
    }
    return frames;
  }

  FrameMeterTest() {
    meter_.Read("PRI * HTTP/2.0\r\n");
    meter_.Read("\r\nSM\r\n\r\n" + Frame(kHeaders, 1, "x") + Frame(kHeaders, 3, ""));
  }

  // Cut anywhere, which must not matter.
  void Write(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, 1 + random_() % 12);
      meter_.Write(piece);
      bytes.remove_prefix(piece.size());
    }
  }

  int64_t pieces() const { return connection_->held() / 64; }

  std::mt19937 random_{11};
  const std::shared_ptr<Connection> connection_ = std::make_shared<Connection>(
      1, std::make_shared<ReceiveMemory>(1 << 30), std::weak_ptr<Connection::Socket>());
  FrameMeter meter_{connection_};
};

TEST_F(FrameMeterTest, OnlyTinyPiecesOfOpenCallsCount) {
  meter_.Read(Data(1, Message(100'000), 256) + Data(5, Message(1000), 1));
  for (int i = 0; i < 200; ++i) meter_.Read(Frame(kPing, 0, "12345678") + Frame(kData, 3, ""));
  EXPECT_EQ(pieces(), 0);
  for (const char byte : Frame(kData, 3, Message(635))) meter_.Read({&byte, 1});
  EXPECT_EQ(pieces(), 640);
}

TEST_F(FrameMeterTest, AReplyFreesOnlyItsOwnMessage) {
  meter_.Read(Data(1, Message(0) + Message(0), 10));
  meter_.Read(Data(1, Message(122), 1) + Data(1, Message(5000).substr(0, 256), 1));
  EXPECT_EQ(pieces(), 384);
  Write(Data(1, Message(9999) + Message(0), 7) + Data(3, Message(1) + Message(1), 99));
  EXPECT_EQ(pieces(), 384);
  Write(Data(1, Message(3), 99));
  EXPECT_EQ(pieces(), 256);
}

TEST_F(FrameMeterTest, AnEndlessStreamOfTinyMessagesOwesOnlyForThoseInFlight) {
  for (int i = 0; i < 10'000; ++i) {
    meter_.Read(Data(1, Message(random_() % 20), 99));
    if (i < 128) continue;
    Write(Data(1, Message(random_() % 50), 1 + random_() % 99));
    ASSERT_EQ(pieces(), 128);
  }
}

TEST_F(FrameMeterTest, ACallIsFreedByAResetOrOnceItsEndHasLeft) {
  meter_.Read(Frame(kHeaders, 5, ""));
  for (const int call : {1, 3, 5}) meter_.Read(Data(call, Message(59), 1));
  meter_.Read(Frame(kReset, 1, "1234") + Frame(kHeaders, 1, "") + Data(1, Message(999), 1));
  Write(Frame(kHeaders, 3, "x", 4));
  meter_.EndWrite();
  Write(Frame(kHeaders, 3, "x", 5) + Frame(kReset, 5, "1234"));
  EXPECT_EQ(pieces(), 128);
  meter_.EndWrite();
  EXPECT_EQ(pieces(), 0);
}

TEST_F(FrameMeterTest, CallsThatNeverEndCountThemselves) {
  for (uint32_t call = 5; call < 2 * 3024; call += 2) meter_.Read(Frame(kHeaders, call, ""));
  EXPECT_EQ(connection_->held(), 2000 * 256);
}

}  // namespace
}  // namespace warpstring
