#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "kernels/core/device_stream.h"

namespace warpstring {

// Arrays start at even indexes.
inline size_t NextArrayIndex(const DeviceTable& table) { return table.size() + table.size() % 2; }

// Appends an array to a table, and returns its index.
template <typename T>
uint32_t AppendArray(DeviceTable& table, const std::vector<T>& values) {
  const size_t index = NextArrayIndex(table);
  const size_t bytes = values.size() * sizeof(T);
  table.resize(index + (bytes + 3) / 4);
  if (bytes > 0) std::memcpy(table.data() + index, values.data(), bytes);
  return static_cast<uint32_t>(index);
}

// The same for a list of regexes, which must not be empty.
inline uint32_t AppendList(DeviceTable& table, std::vector<uint32_t> ids) {
  ids.insert(ids.begin(), static_cast<uint32_t>(ids.size()));
  return AppendArray(table, ids);
}

}  // namespace warpstring
