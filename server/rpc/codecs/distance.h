#pragma once

#include <memory>

#include "server/rpc/codecs/codec.h"

namespace warpstring {

std::unique_ptr<Codec> MakeEditDistanceCodec();
std::unique_ptr<Codec> MakeNearestCodec();

}  // namespace warpstring
