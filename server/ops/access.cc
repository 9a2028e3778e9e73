#include "server/ops/access.h"

#include <absl/strings/ascii.h>
#include <arpa/inet.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "proto/wire/secrets.h"
#include "server/ops/log.h"

namespace rbm::server {
namespace {

std::array<unsigned char, 32> DigestOf(std::string_view token) {
  std::array<unsigned char, 32> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

std::string OwnTokenFile(const std::filesystem::path& data_dir) {
  const std::filesystem::path path = data_dir / "token";
  if (!std::filesystem::exists(path)) {
    std::array<unsigned char, 32> random{};
    if (RAND_bytes(random.data(), random.size()) != 1)
      Fail(ErrorKind::kInternal, "cannot draw a token");
    WriteAtomically(path, fmt::format("{:02x}\n", fmt::join(random, "")), 0600);
  }
  Log(Level::kInfo,
      fmt::format("calls need a token; the one with the write role is in {}", path.string()),
      {{"token_file", path.string()}});
  return path;
}

}  // namespace

// Other names are not looked up: what they stand for may change.
bool IsLoopback(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  in_addr number{};
  return host == "localhost" || host == "[::1]" || address.starts_with("unix:") ||
         (inet_pton(AF_INET, host.c_str(), &number) == 1 && ntohl(number.s_addr) >> 24 == 127);
}

Access::Access(const Options& options) {
  const AccessOptions& given = options.access;
  for (const auto& [token, file, role] : {std::tuple{given.token, given.token_file, Role::kWrite},
                                          {given.read_token, given.read_token_file, Role::kRead}}) {
    if (!token.empty()) Add(token, role, role == Role::kWrite ? "--token" : "--read-token");
    if (!file.empty()) Add(wire::ReadSecret(file), role, file);
  }
  if (given.no_auth && needs_token()) Reject("--no-auth cannot go with a token");
  const bool exposed = !IsLoopback(options.listen) ||
                       (!options.http_listen.empty() && !IsLoopback(options.http_listen));
  if (given.no_auth && exposed)
    Log(Level::kWarning, "with --no-auth, whoever reaches the port may change every model");
  if (given.no_auth || !(exposed || needs_token()) || !given.token.empty() ||
      !given.token_file.empty())
    return;
  // A replica takes the writer's, if it can read one.
  if (options.read_only && access((options.data_dir + "/token").c_str(), R_OK) != 0) {
    if (!needs_token())
      Reject(
          "beyond loopback a replica needs a token, and cannot make one; pass --read-token-file");
  } else {
    const std::string file = OwnTokenFile(options.data_dir);
    Add(wire::ReadSecret(file), Role::kWrite, file);
  }
}

void Access::Add(const std::string& tokens, Role role, const std::string& source) {
  for (const std::string& token : wire::TokensIn(tokens, source)) {
    const auto digest = DigestOf(token);
    if (std::ranges::any_of(tokens_, [&](const Token& known) {
          return known.digest == digest && known.role != role;
        }))
      Reject("a token of {} has the other role too; give each role its own", source);
    tokens_.push_back({digest, role});
  }
}

// Comparing digests hides the tokens' lengths too.
void Access::Require(Role role, std::string_view authorization) const {
  if (role == Role::kAnyone || !needs_token()) return;
  constexpr std::string_view kScheme = "bearer ";
  if (absl::AsciiStrToLower(std::string(authorization.substr(0, kScheme.size()))) != kScheme) {
    FailWith({"NEEDS_TOKEN"}, ErrorKind::kUnauthenticated,
             "the server needs a token, as `authorization: Bearer TOKEN`");
  }
  const auto digest = DigestOf(authorization.substr(kScheme.size()));
  Role granted = Role::kAnyone;
  for (const Token& token : tokens_) {
    if (CRYPTO_memcmp(token.digest.data(), digest.data(), digest.size()) == 0) granted = token.role;
  }
  if (granted == Role::kAnyone)
    Fail(ErrorKind::kUnauthenticated, "the token is not one of this server's");
  if (granted < role)
    Fail(ErrorKind::kPermissionDenied, "the token may only read; use one with the write role");
}

}  // namespace rbm::server
