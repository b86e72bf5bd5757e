#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"

namespace warpstring {

// One array of a result. A string, so that it can move into a reply's bytes field.
using Column = std::string;

// A result's arrays. Each operation's header names their indexes and element types.
using Columns = std::vector<Column>;

// How a column of one piece is joined to those of the pieces before it.
enum class ColumnKind : uint8_t {
  kPlain,       // Appended.
  kRowNumbers,  // uint32_t, raised by the number of earlier rows.
  kOffsets,     // rows + 1 uint32_t values from 0, raised by the last earlier value.
};

inline int64_t BytesOf(const Columns& columns) {
  int64_t bytes = 0;
  for (const Column& column : columns) bytes += std::ssize(column);
  return bytes;
}

template <typename T>
absl::Span<const T> Values(const Column& column) {
  return {reinterpret_cast<const T*>(column.data()), column.size() / sizeof(T)};
}

template <typename T>
absl::Span<T> MutableValues(Column& column) {
  return {reinterpret_cast<T*>(column.data()), column.size() / sizeof(T)};
}

template <typename T>
T* ResizeColumn(Column& column, int64_t count) {
  column.resize(count * sizeof(T));
  return reinterpret_cast<T*>(column.data());
}

template <typename T>
void AppendValue(Column& column, T value) {
  column.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

}  // namespace warpstring
