#include "client/cli/formats/compression.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <new>

#include "absl/strings/match.h"

namespace warpstring::cli {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;  // The 16 asks for gzip's header.
constexpr size_t kMostZlibBytes = size_t{1} << 30;
constexpr size_t kCompressedBlockBytes = size_t{64} << 10;

// Runs inflate or deflate, and moves `in` and `out` on.
int RunZlib(int (*run)(z_stream*, int), int flush, z_stream& stream, std::string_view& in,
            std::span<char>& out) {
  const auto in_size = static_cast<uInt>(std::min(in.size(), kMostZlibBytes));
  const auto out_size = static_cast<uInt>(std::min(out.size(), kMostZlibBytes));
  stream.next_in = reinterpret_cast<const Bytef*>(in.data());
  stream.avail_in = in_size;
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out_size;
  const int code = run(&stream, flush);
  in.remove_prefix(in_size - stream.avail_in);
  out = out.subspan(out_size - stream.avail_out);
  return code;
}

class GzipDecoder : public Decoder {
 public:
  GzipDecoder() {
    if (inflateInit2(&stream_, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  absl::Status Decode(std::string_view& in, std::span<char>& out) override {
    if (between_members_) {
      // Tapes and some archivers pad with zeros, which gzip passes over too.
      in.remove_prefix(std::min(in.find_first_not_of('\0'), in.size()));
      if (in.empty()) return absl::OkStatus();
      if (in.front() != '\x1F') return absl::DataLossError("other bytes follow the gzip data");
      inflateReset(&stream_);
    }
    const int code = RunZlib(inflate, Z_NO_FLUSH, stream_, in, out);
    between_members_ = code == Z_STREAM_END;
    if (code == Z_OK || code == Z_STREAM_END || code == Z_BUF_ERROR) return absl::OkStatus();
    return absl::DataLossError(std::string("the gzip data is damaged: ") +
                               (stream_.msg != nullptr ? stream_.msg : zError(code)));
  }

  absl::Status CheckEnd(std::string_view /*unused*/) const override {
    return between_members_ ? absl::OkStatus() : absl::DataLossError("the gzip data is cut short");
  }

 private:
  z_stream stream_ = {};
  bool between_members_ = false;
};

class ZstdDecoder : public Decoder {
 public:
  ZstdDecoder() : context_(ZSTD_createDCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
    // Large dumps are made with --long=31.
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }
  ~ZstdDecoder() override { ZSTD_freeDCtx(context_); }

  absl::Status Decode(std::string_view& in, std::span<char>& out) override {
    if (between_frames_ && in.empty()) return absl::OkStatus();
    ZSTD_inBuffer source = {in.data(), in.size(), 0};
    ZSTD_outBuffer target = {out.data(), out.size(), 0};
    const size_t code = ZSTD_decompressStream(context_, &target, &source);
    in.remove_prefix(source.pos);
    out = out.subspan(target.pos);
    between_frames_ = code == 0;
    if (ZSTD_isError(code) == 0) return absl::OkStatus();
    return absl::DataLossError(std::string("the zstd data is damaged: ") + ZSTD_getErrorName(code));
  }

  absl::Status CheckEnd(std::string_view /*unused*/) const override {
    return between_frames_ ? absl::OkStatus() : absl::DataLossError("the zstd data is cut short");
  }

 private:
  ZSTD_DCtx* context_;
  bool between_frames_ = false;
};

class GzipCompressor : public Compressor {
 public:
  GzipCompressor() {
    constexpr int kUsualMemoryLevel = 8;
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits,
                     kUsualMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~GzipCompressor() override { deflateEnd(&stream_); }

  absl::Status Compress(std::string_view bytes, bool is_last, std::string& out) override {
    for (int code = Z_OK; !bytes.empty() || (is_last && code != Z_STREAM_END);) {
      std::span<char> room = block_;
      const bool finishes = is_last && bytes.empty();
      code = RunZlib(deflate, finishes ? Z_FINISH : Z_NO_FLUSH, stream_, bytes, room);
      if (code < 0) return absl::InternalError(std::string("gzip failed: ") + zError(code));
      out.append(block_.data(), block_.size() - room.size());
    }
    return absl::OkStatus();
  }

 private:
  z_stream stream_ = {};
  std::array<char, kCompressedBlockBytes> block_ = {};
};

class ZstdCompressor : public Compressor {
 public:
  ZstdCompressor() : context_(ZSTD_createCCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_, ZSTD_c_checksumFlag, 1);
  }
  ~ZstdCompressor() override { ZSTD_freeCCtx(context_); }

  absl::Status Compress(std::string_view bytes, bool is_last, std::string& out) override {
    ZSTD_inBuffer source = {bytes.data(), bytes.size(), 0};
    for (size_t left = 1; source.pos < source.size || (is_last && left > 0);) {
      ZSTD_outBuffer target = {block_.data(), block_.size(), 0};
      left =
          ZSTD_compressStream2(context_, &target, &source, is_last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(left) != 0) {
        return absl::InternalError(std::string("zstd failed: ") + ZSTD_getErrorName(left));
      }
      out.append(block_.data(), target.pos);
    }
    return absl::OkStatus();
  }

 private:
  ZSTD_CCtx* context_;
  std::array<char, kCompressedBlockBytes> block_ = {};
};

bool HasCompressionSuffix(std::string_view name, const char* suffix) {
  return absl::EndsWithIgnoreCase({name.data(), name.size()}, suffix);
}

}  // namespace

Sniff SniffCompression(std::string_view start) {
  Sniff sniff;
  // A ? in `magic` stands for any byte but LF, so that no whole line of text is kept waiting.
  const auto is = [&](std::string_view magic) {
    const auto fits = [](char byte, char wanted) {
      return wanted == '?' ? byte != '\n' : byte == wanted;
    };
    const size_t size = std::min(start.size(), magic.size());
    if (!std::ranges::equal(start.substr(0, size), magic.substr(0, size), fits)) return false;
    sniff.needs_more |= size < magic.size();
    return size == magic.size();
  };
  if (is("\x1F\x8B\x08")) return {.decoder = std::make_unique<GzipDecoder>()};
  // The second is a frame to skip, with which pzstd starts.
  if (is("\x28\xB5\x2F\xFD") || (is("?\x2A\x4D\x18") && (start[0] & 0xF0) == 0x50)) {
    return {.decoder = std::make_unique<ZstdDecoder>()};
  }
  if (is("\xFD\x37zXZ")) return {.refusal = "this is xz; pipe it through `xzcat`"};
  if (is("BZh?1AY&SY")) return {.refusal = "this is bzip2; pipe it through `bzcat`"};
  return sniff;
}

std::unique_ptr<Compressor> Compressor::ForName(std::string_view name) {
  if (HasCompressionSuffix(name, ".gz")) return std::make_unique<GzipCompressor>();
  if (HasCompressionSuffix(name, ".zst")) return std::make_unique<ZstdCompressor>();
  return nullptr;
}

std::string_view WithoutCompressionSuffix(std::string_view name) {
  const bool has_one = HasCompressionSuffix(name, ".gz") || HasCompressionSuffix(name, ".zst");
  return has_one ? name.substr(0, name.rfind('.')) : name;
}

}  // namespace warpstring::cli
