#pragma once

#include "server/rpc/service_context.h"
#include "warpstring/v1/server_info.pb.h"

namespace warpstring {

v1::GetServerInfoResponse DescribeServer(const ServiceContext& service);

}  // namespace warpstring
