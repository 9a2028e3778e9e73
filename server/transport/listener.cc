#include "server/transport/listener.h"

#include <absl/strings/numbers.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "core/base/error.h"
#include "server/ops/log.h"

namespace rbm::server {
namespace {

using Clock = std::chrono::steady_clock;

void SetOption(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof(value));
}

// IPv4 and IPv6 keep it in the same place.
in_port_t& PortIn(sockaddr* address) { return reinterpret_cast<sockaddr_in*>(address)->sin_port; }

[[noreturn]] void ThrowErrno(int number) {
  throw std::system_error(number, std::generic_category());
}

void AcceptUntilStopped(const std::stop_token& stop, int listening, const std::string& address,
                        int ceiling, const Listener::Accept& accept) {
  for (Clock::time_point next_warning; !stop.stop_requested();) {
    // accept() sets a descriptor's number aside while it waits, and that one may be a high one.
    pollfd arrival{listening, POLLIN, 0};
    poll(&arrival, 1, -1);
    const int connection = accept4(listening, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection >= 0 && connection < ceiling) {
      SetOption(connection, IPPROTO_TCP, TCP_NODELAY, 1);
      accept(listening, connection);
      continue;
    }
    if (connection >= 0) {
      close(connection);
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    } else {
      continue;
    }
    if (Clock::now() < next_warning) continue;
    next_warning = Clock::now() + std::chrono::minutes(1);
    Log(Level::kWarning, fmt::format("turning away connections to {}: too many are open for the "
                                     "limit on open files, or for --memory",
                                     address));
  }
}

}  // namespace

ConnectionLimits::ConnectionLimits(const Options& options) {
  // With TLS, a connection takes up to a fifth of these.
  constexpr size_t kMemoryForEachHttp = 512 << 10;
  constexpr size_t kMemoryForEachGrpc = 256 << 10;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const size_t descriptors = std::min<rlim_t>(files.rlim_cur, 1 << 20);
  http_connections = std::min(descriptors / 4, options.memory / kMemoryForEachHttp);
  grpc_ceiling = static_cast<int>(
      std::min(descriptors / 8 * 5, http_connections + options.memory / kMemoryForEachGrpc));
  http_ceiling = static_cast<int>(descriptors - descriptors / 16);
}

// Owns a descriptor that listens.
class Listener::Socket {
 public:
  Socket(const sockaddr* address, socklen_t size)
      : descriptor_(socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
    if (descriptor_ < 0) ThrowErrno(errno);
    SetOption(descriptor_, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->sa_family == AF_INET6) SetOption(descriptor_, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(descriptor_, address, size) == 0 && listen(descriptor_, SOMAXCONN) == 0) return;
    const int cause = errno;
    close(descriptor_);
    ThrowErrno(cause);
  }
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~Socket() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

Listener::Listener(const std::string& address, const char* option) : address_(address) {
  try {
    if (address.starts_with("unix:")) {
      BindPath(address.substr(std::strlen(address.starts_with("unix://") ? "unix://" : "unix:")));
    } else {
      BindHost(address);
    }
  } catch (const std::runtime_error& error) {
    Fail(ErrorKind::kUnavailable, "cannot listen on {}: {}; pass another {}", Quote(address),
         error.what(), option);
  }
}

Listener::~Listener() {
  for (std::jthread& thread : threads_) thread.request_stop();
  for (const Socket& socket : sockets_) shutdown(socket.descriptor(), SHUT_RDWR);
}

void Listener::BindPath(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.empty() || path.size() >= sizeof(address.sun_path))
    Reject("a socket's path has from 1 to {} bytes", sizeof(address.sun_path) - 1);
  path.copy(address.sun_path, path.size());
  // An earlier server leaves its socket behind.
  if (std::filesystem::is_socket(path)) std::filesystem::remove(path);
  sockets_.emplace_back(reinterpret_cast<const sockaddr*>(&address), sizeof(address));
}

void Listener::BindHost(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon == address.npos || colon == 0 || !absl::SimpleAtoi(address.substr(colon + 1), &port_) ||
      port_ < 0 || port_ > UINT16_MAX)
    Reject("it is no HOST:PORT");
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const bool everywhere = host == "0.0.0.0" || host == "::";

  for (const std::string& name :
       everywhere ? std::vector<std::string>{"::", "0.0.0.0"} : std::vector{host}) {
    addrinfo wanted{};
    wanted.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (const int failure = getaddrinfo(name.c_str(), nullptr, &wanted, &found); failure != 0)
      Reject("{}", gai_strerror(failure));
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owned(found, freeaddrinfo);
    for (addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
      PortIn(entry->ai_addr) = htons(static_cast<uint16_t>(port_));
      // A hosts file may list an address twice.
      const addrinfo* first = found;
      while (first->ai_addrlen != entry->ai_addrlen ||
             std::memcmp(first->ai_addr, entry->ai_addr, entry->ai_addrlen) != 0)
        first = first->ai_next;
      if (first != entry) continue;
      try {
        sockets_.emplace_back(entry->ai_addr, entry->ai_addrlen);
      } catch (const std::system_error& error) {
        // A name may stand for IPv6 too on a machine that lacks it.
        if (error.code().value() == EAFNOSUPPORT || error.code().value() == EADDRNOTAVAIL) continue;
        throw;
      }
      getsockname(sockets_.back().descriptor(), entry->ai_addr, &entry->ai_addrlen);
      port_ = ntohs(PortIn(entry->ai_addr));
    }
    if (!sockets_.empty()) return;
  }
  Reject("the machine has no such address");
}

void Listener::Start(int ceiling, const Accept& accept) {
  for (const Socket& socket : sockets_)
    threads_.emplace_back(AcceptUntilStopped, socket.descriptor(), address_, ceiling, accept);
}

}  // namespace rbm::server
