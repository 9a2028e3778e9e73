#include "client/balancing.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <netdb.h>

#include <array>
#include <memory>

#include "core/base/error.h"
#include "proto/wire/limits.h"

namespace rbm {
namespace {

// Only calls that change nothing are retried.
constexpr const char* kServiceConfig = R"({
  "loadBalancingConfig": [{"round_robin": {}}],
  "healthCheckConfig": {"serviceName": ""},
  "methodConfig": [{
    "name": [{"service": "rbm.v1.InferenceService"},
             {"service": "rbm.v1.ModelService", "method": "GetModel"},
             {"service": "rbm.v1.ModelService", "method": "ListModels"},
             {"service": "rbm.v1.ModelService", "method": "ListVersions"},
             {"service": "rbm.v1.ModelService", "method": "ExportModel"}],
    "retryPolicy": {"maxAttempts": 5, "initialBackoff": "0.05s", "maxBackoff": "1s",
                    "backoffMultiplier": 3, "retryableStatusCodes": ["UNAVAILABLE"]}}]})";

// gRPC takes a list of numeric addresses only. Empty if the name has none.
std::string AsIpv4(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon == address.npos) Reject("{} needs a port, as in HOST:PORT,HOST:PORT", Quote(address));
  addrinfo wanted{};
  wanted.ai_family = AF_INET;
  addrinfo* found = nullptr;
  if (getaddrinfo(address.substr(0, colon).c_str(), nullptr, &wanted, &found) != 0) return "";
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owned(found, freeaddrinfo);
  std::array<char, NI_MAXHOST> number{};
  getnameinfo(found->ai_addr, found->ai_addrlen, number.data(), number.size(), nullptr, 0,
              NI_NUMERICHOST);
  return number.data() + address.substr(colon);
}

}  // namespace

std::string Balance(const std::string& addresses, grpc::ChannelArguments& arguments) {
  std::vector<std::string> list =
      absl::StrSplit(addresses, absl::ByAnyChar(", "), absl::SkipEmpty());
  if (list.empty()) Reject("the server's address is empty");
  std::string first = list[0];
  const bool one_server = first.starts_with('[') || first.starts_with("unix:") ||
                          first.starts_with("localhost:") ||
                          first.find_first_not_of("0123456789.:") == first.npos;
  if (list.size() == 1 && one_server) return first;
  arguments.SetServiceConfigJSON(kServiceConfig);
  arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, wire::kMaxMessageBytes);
  // A replica that is back gets calls again soon.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  if (list.size() == 1) return first;
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, first);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (first.starts_with('[')) return "ipv6:" + absl::StrJoin(list, ",");
  for (std::string& address : list) address = AsIpv4(address);
  // A stopped container loses its name.
  std::erase(list, "");
  if (list.empty()) Fail(ErrorKind::kUnavailable, "cannot look up any of {}", Quote(addresses));
  return "ipv4:" + absl::StrJoin(list, ",");
}

}  // namespace rbm
