// The server's side of TLS, against OpenSSL's client.

#include "server/access/tls_session.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <array>
#include <random>
#include <string>

#include "server/access/pem.h"

namespace warpstring {
namespace {

using testing::HasSubstr;

std::string Drain(BIO* bio) {
  std::string bytes(BIO_ctrl_pending(bio), '\0');
  BIO_read(bio, bytes.data(), static_cast<int>(bytes.size()));
  return bytes;
}

// A key and a certificate that signs itself, in PEM.
std::string MakeIdentity(int days = 1) {
  const std::shared_ptr<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"),
                                      EVP_PKEY_free);
  const std::shared_ptr<X509> certificate(X509_new(), X509_free);
  X509_time_adj_ex(X509_getm_notBefore(certificate.get()), -2, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(certificate.get()), days, 0, nullptr);
  X509_NAME* name = X509_get_subject_name(certificate.get());
  const std::array<unsigned char, 1> text = {'x'};
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, text.data(), 1, -1, 0);
  X509_set_issuer_name(certificate.get(), name);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), nullptr);
  const std::shared_ptr<BIO> pem(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_X509(pem.get(), certificate.get());
  PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return Drain(pem.get());
}

// A client and a session, with the wire between them.
class TlsPair {
 public:
  TlsPair(int version, const std::string& trusted, const std::string& shown) {
    const std::string identity = MakeIdentity();
    server = *TlsSession::Make(*MakeTlsContext({identity, identity, trusted}));
    const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
    SSL_CTX_set_security_level(context.get(), 0);
    SSL_CTX_set_min_proto_version(context.get(), version);
    SSL_CTX_set_max_proto_version(context.get(), version);
    if (!shown.empty()) {
      EXPECT_TRUE(UseIdentity(*context, shown, shown).ok());
    }
    client.reset(SSL_new(context.get()), SSL_free);
    SSL_set_bio(client.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(client.get());
  }

  void Offer(std::string_view protocols) const {
    SSL_set_alpn_protos(client.get(), reinterpret_cast<const unsigned char*>(protocols.data()),
                        protocols.size());
  }

  absl::Status ShakeHands() {
    absl::Status status;
    for (int flight = 0; flight < 3 && status.ok(); ++flight) {
      SSL_do_handshake(client.get());
      status = ToServer(Drain(SSL_get_wbio(client.get()))).status();
      ToClient();
    }
    return status;
  }

  // In pieces, and into buffers, of any size.
  absl::StatusOr<std::string> ToServer(std::string_view wire) {
    std::string text;
    while (!wire.empty()) {
      std::string_view piece = wire.substr(0, RandomSize());
      wire.remove_prefix(piece.size());
      for (size_t size = 1; size > 0;) {
        std::string room(RandomSize(), '\0');
        const absl::StatusOr<size_t> made = server->Decrypt(piece, absl::MakeSpan(room));
        if (!made.ok()) return made.status();
        text.append(room, 0, size = *made);
      }
      EXPECT_EQ(piece, "");
    }
    return text;
  }

  std::string ToClient() const {
    const std::string wire = std::exchange(server->outgoing(), {});
    BIO_write(SSL_get_rbio(client.get()), wire.data(), static_cast<int>(wire.size()));
    std::string text;
    std::array<char, 4096> room{};
    for (size_t size = 0; SSL_read_ex(client.get(), room.data(), room.size(), &size) == 1;) {
      text.append(room.data(), size);
    }
    return text;
  }

  std::string Seal(const std::string& text) const {
    SSL_write(client.get(), text.data(), static_cast<int>(text.size()));
    return Drain(SSL_get_wbio(client.get()));
  }

  size_t RandomSize() { return 1 + (random() % 50'000 >> random() % 16); }

  std::unique_ptr<TlsSession> server;
  std::shared_ptr<SSL> client;
  std::mt19937 random{7};
};

class TlsSessionTest : public testing::TestWithParam<int> {};

INSTANTIATE_TEST_SUITE_P(, TlsSessionTest, testing::Values(TLS1_2_VERSION, TLS1_3_VERSION));

TEST_P(TlsSessionTest, CarriesTextBothWaysHoweverItIsCut) {
  TlsPair pair(GetParam(), "", "");
  pair.Offer("\x08http/1.1\x02h2");
  ASSERT_TRUE(pair.ShakeHands().ok());
  ASSERT_TRUE(pair.server->established());
  for (int round = 0; round < 100; ++round) {
    std::string text(pair.RandomSize(), '\0');
    for (char& byte : text) byte = static_cast<char>(pair.random());
    if (GetParam() == TLS1_3_VERSION && round % 10 == 0) {
      SSL_key_update(pair.client.get(), SSL_KEY_UPDATE_REQUESTED);
    }
    ASSERT_EQ(pair.ToServer(pair.Seal(text)).value_or("failed"), text);
    ASSERT_EQ(pair.server->outgoing(), "");
    ASSERT_TRUE(pair.server->Encrypt(text).ok());
    ASSERT_EQ(pair.ToClient(), text);
  }
  std::string tampered = pair.Seal("text");
  tampered.back() ^= 1;
  EXPECT_FALSE(pair.ToServer(tampered).ok());
}

TEST_P(TlsSessionTest, KnowsOnlyCertificatesThatItHasVerified) {
  const std::string known = MakeIdentity();
  const auto digest = [](const std::string& trusted, const std::string& shown) {
    TlsPair pair(GetParam(), trusted, shown);
    const absl::Status status = pair.ShakeHands();
    EXPECT_EQ(pair.server->established(), status.ok());
    return pair.server->CertificateDigest().value_or(status.ok() ? "none" : "refused");
  };
  EXPECT_EQ(digest(known, known).size(), 32);
  EXPECT_EQ(digest(known, known), digest(known, known));
  EXPECT_EQ(digest(known, ""), "none");
  EXPECT_EQ(digest("", known), "none");
  EXPECT_EQ(digest(known, MakeIdentity()), "refused");
  const std::string expired = MakeIdentity(-1);
  EXPECT_EQ(digest(expired, expired), "refused");
}

TEST(TlsRenegotiationTest, EndsTheSession) {
  TlsPair pair(TLS1_2_VERSION, "", "");
  ASSERT_TRUE(pair.ShakeHands().ok());
  ASSERT_EQ(SSL_renegotiate(pair.client.get()), 1);
  EXPECT_THAT(std::string(pair.ShakeHands().message()), HasSubstr("renegotiate"));
}

TEST_P(TlsSessionTest, RefusesOtherProtocols) {
  TlsPair pair(GetParam(), "", "");
  pair.Offer("\x08http/1.1\x03h2c");
  EXPECT_THAT(std::string(pair.ShakeHands().message()), HasSubstr("application protocol"));
  EXPECT_FALSE(TlsPair(GetParam(), "", "").ToServer("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").ok());
  EXPECT_THAT(std::string(TlsPair(TLS1_1_VERSION, "", "").ShakeHands().message()),
              HasSubstr("unsupported protocol"));
}

}  // namespace
}  // namespace warpstring
