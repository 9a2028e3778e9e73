#pragma once

#include <grpcpp/support/channel_arguments.h>

#include <string>

namespace rbm {

// The target to give gRPC for HOST:PORT, or for several with commas between them. If there may be
// several servers behind it, sets the channel to share its calls among those that are healthy, and
// to take a query to another if one goes away.
std::string Balance(const std::string& addresses, grpc::ChannelArguments& arguments);

}  // namespace rbm
