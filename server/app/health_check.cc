#include "server/app/health_check.h"

#include <httplib.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace warpstring {

absl::Status CheckHealth(const Address& metrics_listen) {
  if (metrics_listen.port == 0) {
    return absl::InvalidArgumentError("--check-health needs a --metrics-listen with a fixed port");
  }
  Address address = metrics_listen;
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";

  httplib::Client client(address.host, address.port);
  client.set_connection_timeout(2);
  client.set_read_timeout(3);
  const httplib::Result page = client.Get("/readyz");
  if (!page) {
    return absl::UnavailableError(absl::StrCat("not ready: no answer from ", address.ToString(),
                                               " (", httplib::to_string(page.error()), ")"));
  }
  if (page->status == 200) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("not ready: ", address.ToString(), " answers ", page->status, ": ",
                   absl::StripAsciiWhitespace(page->body.substr(0, page->body.find('\n')))));
}

}  // namespace warpstring
