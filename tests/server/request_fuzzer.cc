// The libFuzzer target `requests` of scripts/fuzz.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>

#include "tests/server/request_judge.h"
#include "tests/server/request_mutator.h"
#include "tests/support/emulated_backend.h"

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  const std::string mutant = warpstring::MutateRequest({reinterpret_cast<char*>(data), size}, seed);
  return mutant.copy(reinterpret_cast<char*>(data), std::min(mutant.size(), max_size));
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static auto& judge = *new warpstring::RequestJudge(warpstring::MakeEmulatedBackend());
  const std::string fault = judge.Judge({reinterpret_cast<const char*>(data), size}).fault;
  if (!fault.empty()) {
    std::cout << fault << '\n' << std::flush;
    std::abort();
  }
  return 0;
}
