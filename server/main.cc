#include <malloc.h>

#include <iostream>

#include "server/app/flags.h"
#include "server/app/health_check.h"
#include "server/app/process.h"

namespace {

// By default glibc hands the megabytes of each request back to the kernel and faults them in again
// for the next, which costs a fifth of the rate through gRPC.
void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_TOP_PAD, 16 << 20);
}

}  // namespace

int main(int argc, char** argv) {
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
  KeepFreedMemory();
  return warpstring::ServeUntilStopped(command->options);
}
