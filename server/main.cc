#include <openssl/crypto.h>

#include <iostream>

#include "server/app/flags.h"
#include "server/app/health_check.h"
#include "server/app/process.h"

int main(int argc, char** argv) {
  // Otherwise OpenSSL frees its tables at exit, under gRPC's running threads.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  const auto command = warpstring::ParseCommandLine(argc, argv);
  if (!command.ok()) {
    std::cerr << "warpstring-server: " << command.status().message() << "\n";
    return 2;
  }
  if (!command->reply.empty()) {
    std::cout << command->reply;
    return 0;
  }
  if (command->check_health) {
    const absl::Status health = warpstring::CheckHealth(command->options.metrics_listen);
    if (!health.ok()) std::cerr << "warpstring-server: " << health.message() << "\n";
    return health.ok() ? 0 : 1;
  }
  return warpstring::ServeUntilStopped(command->options);
}
