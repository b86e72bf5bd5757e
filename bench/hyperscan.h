#pragma once

// Owners and a wrapper for Hyperscan's C interface.

#include <hs/hs.h>

#include <memory>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace warpstring::bench {

using Database = std::unique_ptr<hs_database_t, decltype(&hs_free_database)>;
using Scratch = std::unique_ptr<hs_scratch_t, decltype(&hs_free_scratch)>;

inline std::vector<Scratch> AllocateScratches(const Database& database, unsigned threads) {
  std::vector<Scratch> scratches;
  for (unsigned thread = 0; thread < threads; ++thread) {
    hs_scratch_t* scratch = nullptr;
    if (hs_alloc_scratch(database.get(), &scratch) != HS_SUCCESS)
      throw std::runtime_error("no scratch");
    scratches.emplace_back(scratch, hs_free_scratch);
  }
  return scratches;
}

// Calls on_match(id, end) for each occurrence.
template <typename OnMatch>
void Scan(const Database& database, const Scratch& scratch, std::string_view block,
          OnMatch on_match) {
  const match_event_handler handler = [](unsigned id, auto /*from*/, auto to, unsigned /*flags*/,
                                         void* context) {
    (*static_cast<OnMatch*>(context))(id, to);
    return 0;
  };
  if (hs_scan(database.get(), block.data(), block.size(), 0, scratch.get(), handler, &on_match) !=
      HS_SUCCESS) {
    throw std::runtime_error("hs_scan failed");
  }
}

}  // namespace warpstring::bench
