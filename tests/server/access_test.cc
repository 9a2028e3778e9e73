#include "server/ops/access.h"

#include <filesystem>

#include "tests/support/expect.h"
#include "tests/support/files.h"

namespace rbm::test {
namespace {

using server::Access;
using server::Role;

TEST(Access, OnlyLoopbackGoesWithoutAToken) {
  const Folder folder;
  server::Options options;
  options.data_dir = folder.Path();
  for (const char* address :
       {"127.0.0.1:1", "127.8.0.1:1", "localhost:1", "[::1]:1", "unix:socket"}) {
    options.listen = address;
    EXPECT_FALSE(Access(options).needs_token()) << address;
  }
  for (const char* address : {"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.example:1",
                              "localhost.example:1", ":1", "dns:///0.0.0.0:1"}) {
    options.listen = address;
    EXPECT_TRUE(Access(options).needs_token()) << address;
  }
  options.listen = "127.0.0.1:1";
  options.http_listen = "0.0.0.0:2";
  EXPECT_TRUE(Access(options).needs_token());
  options.access.no_auth = true;
  EXPECT_FALSE(Access(options).needs_token());
}

TEST(Access, TheServersOwnTokenIsPrivateAndLasts) {
  const Folder folder;
  server::Options options;
  options.data_dir = folder.Path();
  options.listen = "0.0.0.0:1";
  EXPECT_FAILS(kUnauthenticated, "needs a token", Access(options).Require(Role::kRead, ""));
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(folder.Path("token")).permissions(),
            perms::owner_read | perms::owner_write);
  const std::string token = folder.Read("token").substr(0, 64);
  EXPECT_NO_THROW(Access(options).Require(Role::kWrite, "Bearer " + token));
  EXPECT_FAILS(kUnauthenticated, "not one of",
               Access(options).Require(Role::kRead, "Bearer " + token.substr(1)));
}

TEST(Access, TokenFilesAreReadAsPeopleSaveThem) {
  const Folder folder;
  server::Options options;
  options.access.token_file = folder.Write("write", "\xef\xbb\xbfone\r\n\r\n  two  \r\n");
  options.access.read_token_file = folder.Write("read", "three");
  const Access access(options);
  EXPECT_NO_THROW(access.Require(Role::kWrite, "Bearer one"));
  EXPECT_NO_THROW(access.Require(Role::kWrite, "bearer two"));
  EXPECT_NO_THROW(access.Require(Role::kRead, "Bearer three"));
  EXPECT_FAILS(kPermissionDenied, "only read", access.Require(Role::kWrite, "Bearer three"));
  EXPECT_FAILS(kUnauthenticated, "not one of", access.Require(Role::kRead, "Bearer "));
  folder.Write("read", "\n");
  EXPECT_REJECTED("holds no token", Access{options});
  folder.Write("read", "two");
  EXPECT_REJECTED("other role", Access{options});
}

}  // namespace
}  // namespace rbm::test
