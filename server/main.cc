#include <iostream>

#include "server/app/flags.h"
#include "server/app/process.h"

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
  return warpstring::ServeUntilStopped(command->options);
}
