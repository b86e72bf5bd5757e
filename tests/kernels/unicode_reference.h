#pragma once

// The Unicode steps as the standard words them, on whole rows of code points. They share only the
// database with the kernels.

#include <string>
#include <string_view>

namespace warpstring {

// `step` is upper, lower, casefold, nfc, nfd, nfkc, nfkd or strip_accents.
std::string ReferenceUnicodeStep(std::string_view step, std::string_view row);

std::string Utf8OfRunes(std::u32string_view runes);

}  // namespace warpstring
