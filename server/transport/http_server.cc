#include "server/transport/http_server.h"

#include <absl/strings/ascii.h>
#include <poll.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <list>

#include "core/base/error.h"
#include "proto/wire/secrets.h"
#include "server/oip/json.h"
#include "server/ops/log.h"
#include "server/ops/workers.h"
#include "server/transport/listener.h"

namespace rbm::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

constexpr size_t kMostHeaderBytes = 32 << 10;
constexpr size_t kBodyPieceBytes = 32 << 10;
// Longer than the minute for which load balancers keep an idle connection.
constexpr auto kLongestIdleness = std::chrono::seconds(75);
// For all of a request's headers, and for any pause in a body or a reply.
constexpr auto kPatience = std::chrono::seconds(10);
constexpr size_t kLeastBytesASecond = 16 << 10;
// After a refusal, skipping such a body is cheaper than a new connection.
constexpr size_t kMostBytesToSkip = 64 << 10;

class Connection;

// What all connections use. Only `io` and `workers` are for other threads too.
struct Shared {
  HttpHandler handler;
  std::optional<asio::ssl::context> tls;
  // The one that has been of no use for longest comes first.
  std::list<Connection*> connections;
  bool stopping = false;
  asio::io_context io{1};
  Workers workers;
};

// Serves one peer's requests in turn. Its pending operation keeps it alive.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& shared, int descriptor)
      : shared_(shared),
        socket_(shared.io, descriptor),
        timer_(shared.io),
        position_(shared.connections.insert(shared.connections.end(), this)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { Close(); }

  void Start() {
    if (!shared_.tls) return AwaitRequest(kPatience);
    Allow(kPatience);
    tls_.emplace(socket_, *shared_.tls);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [self = shared_from_this()](const error_code& error) {
                            if (!error) self->AwaitRequest(kPatience);
                          });
  }

  bool answering() const { return answering_; }

  void Close() {
    if (!socket_.is_open()) return;
    shared_.connections.erase(position_);
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  using Step = void (Connection::*)(size_t bytes);

  // One type for all reads and writes, each of which takes long to compile.
  struct Then {
    void operator()(const error_code& error, size_t bytes) const {
      if (!error && self->socket_.is_open()) ((*self).*step)(bytes);
    }
    std::shared_ptr<Connection> self;
    Step step;
  };

  void Read(size_t most, Step step) {
    Then then{shared_from_this(), step};
    tls_ ? tls_->async_read_some(input_.prepare(most), std::move(then))
         : socket_.async_read_some(input_.prepare(most), std::move(then));
  }

  void Write() {
    Then then{shared_from_this(), &Connection::OnWritten};
    const auto rest = asio::const_buffer(output_.data(), output_.size()) + written_;
    tls_ ? tls_->async_write_some(rest, std::move(then))
         : socket_.async_write_some(rest, std::move(then));
  }

  // Closes the connection unless this is called again in time.
  void Allow(Clock::duration time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](const error_code& error) {
      const auto self = weak.lock();
      if (!error && self && !self->answering_ && self->timer_.expiry() <= Clock::now())
        self->Close();
    });
  }

  // Bytes earn time, so that a trickle runs out of it.
  void NoteProgress(size_t bytes) {
    const auto earned = std::chrono::microseconds(1'000'000 * bytes / kLeastBytesASecond);
    Allow(std::min<Clock::duration>(timer_.expiry() - Clock::now() + earned, kPatience));
    NoteUse();
  }

  void NoteUse() {
    shared_.connections.splice(shared_.connections.end(), shared_.connections, position_);
  }

  void AwaitRequest(Clock::duration idleness) {
    if (!socket_.is_open()) return;
    parser_.emplace();
    parser_->header_limit(kMostHeaderBytes);
    // The exchange bounds the body.
    parser_->body_limit(UINT64_MAX);
    header_bytes_ = 0;
    input_.shrink_to_fit();
    Allow(idleness);
    OnHeaderBytes(0);
  }

  void OnHeaderBytes(size_t bytes) {
    constexpr size_t kUsualHeaderBytes = 4 << 10;
    input_.commit(bytes);
    error_code error = http::error::need_more;
    if (input_.size() != 0) {
      if (header_bytes_ == 0) Allow(kPatience);
      header_bytes_ += header_bytes_ == 0 ? input_.size() : bytes;
      input_.consume(parser_->put(input_.data(), error));
    }
    if (error == http::error::need_more && header_bytes_ < kMostHeaderBytes)
      return Read(kUsualHeaderBytes, &Connection::OnHeaderBytes);
    if (error == http::error::need_more || error == http::error::header_limit)
      return Refuse(431, fmt::format("the headers have at most {} KiB", kMostHeaderBytes >> 10));
    if (error) return Refuse(400, "the request is not valid HTTP/1.1: " + error.message());
    Decide();
  }

  HttpRequest Request() {
    const auto& head = parser_->get();
    HttpRequest request;
    request.method = std::string(head.method_string());
    request.target = std::string(head.target());
    for (const auto& field : head)
      request.headers.emplace(absl::AsciiStrToLower(std::string(field.name_string())),
                              std::string(field.value()));
    if (!parser_->chunked()) request.body_bytes = parser_->content_length().value_or(0);
    request.caller_has_gone = [descriptor = socket_.native_handle()] {
      pollfd watched{descriptor, POLLRDHUP, 0};
      return poll(&watched, 1, 0) > 0;
    };
    request.hang_up = [&io = shared_.io, weak = weak_from_this()] {
      asio::post(io, [weak] {
        if (const auto self = weak.lock(); self && !self->answering_) self->Close();
      });
    };
    return request;
  }

  void Decide() {
    Allow(kPatience);
    NoteUse();
    HttpRequest request = Request();
    const bool awaits_consent = !parser_->is_done() && parser_->get().version() >= 11 &&
                                boost::beast::iequals(parser_->get()["Expect"], "100-continue");
    const bool skippable = request.body_bytes.value_or(UINT64_MAX) <= kMostBytesToSkip;
    HttpDecision decision = shared_.handler(std::move(request));
    if (auto* reply = std::get_if<HttpReply>(&decision)) {
      if (awaits_consent || !skippable) return Send(std::move(*reply));
      early_reply_ = std::move(*reply);
    } else {
      exchange_ = std::move(std::get<std::unique_ptr<HttpExchange>>(decision));
      if (awaits_consent) return Output("HTTP/1.1 100 Continue\r\n\r\n", &Connection::OnBodyBytes);
    }
    OnBodyBytes(0);
  }

  void OnBodyBytes(size_t bytes) {
    input_.commit(bytes);
    if (bytes != 0) NoteProgress(bytes);
    std::array<char, kBodyPieceBytes> piece;
    while (!parser_->is_done()) {
      http::buffer_body::value_type& room = parser_->get().body();
      room.data = piece.data();
      room.size = piece.size();
      error_code error = http::error::need_more;
      if (input_.size() != 0) input_.consume(parser_->put(input_.data(), error));
      // What the parser leaves in the buffer is an unfinished chunk header or trailer.
      if (error == http::error::need_more && input_.size() < kMostHeaderBytes)
        return Read(kBodyPieceBytes, &Connection::OnBodyBytes);
      if (error && error != http::error::need_buffer)
        return Refuse(400, "the body's chunks are not valid HTTP/1.1");
      if (!exchange_ || room.size == piece.size()) continue;
      if (auto refusal = exchange_->Take({piece.data(), piece.size() - room.size})) {
        exchange_.reset();
        return Send(std::move(*refusal));
      }
    }
    exchange_ ? Answer() : Send(*std::exchange(early_reply_, std::nullopt));
  }

  void Answer() {
    shared_.workers.Run([self = shared_from_this(), &io = shared_.io,
                         work = asio::make_work_guard(shared_.io)]() mutable {
      HttpReply reply = self->exchange_->Answer();
      // Moved, since the connection must end on the loop's thread.
      asio::post(io, [connection = std::move(self), answer = std::move(reply)]() mutable {
        connection->answering_ = false;
        connection->Send(std::move(answer));
      });
    });
    answering_ = true;
  }

  void Refuse(int status, const std::string& cause) {
    exchange_.reset();
    Send({status, ErrorJson(cause)});
  }

  void Send(HttpReply reply) {
    const bool whole = parser_->is_done();
    const bool stays = whole && parser_->keep_alive() && !shared_.stopping;
    std::string head =
        fmt::format("HTTP/1.1 {} {}\r\nContent-Length: {}\r\nConnection: {}\r\n", reply.status,
                    std::string(http::obsolete_reason(http::int_to_status(reply.status))),
                    reply.body.size(), stays ? "keep-alive" : "close");
    for (const auto& [name, value] : reply.headers) head += fmt::format("{}: {}\r\n", name, value);
    if (parser_->get().method() == http::verb::head) reply.body.clear();
    reply.body.insert(0, head + "\r\n");
    Allow(shared_.stopping ? Clock::duration(std::chrono::milliseconds(300)) : kPatience);
    Output(std::move(reply.body), stays ? &Connection::OnReplied : &Connection::OnLastReply);
  }

  void Output(std::string bytes, Step next) {
    output_ = std::move(bytes);
    written_ = 0;
    after_output_ = next;
    Write();
  }

  void OnWritten(size_t bytes) {
    written_ += bytes;
    if (!shared_.stopping) NoteProgress(bytes);
    if (written_ < output_.size()) return Write();
    std::string().swap(output_);
    (this->*after_output_)(0);
  }

  void OnReplied(size_t /*bytes*/) {
    exchange_.reset();
    AwaitRequest(kLongestIdleness);
  }

  // Closing with unread bytes resets the connection, and a caller who is still sending would lose
  // the reply. So what it sends is dropped for a while.
  void OnLastReply(size_t /*bytes*/) {
    exchange_.reset();
    if (shared_.stopping) return;
    shutdown(socket_.native_handle(), SHUT_WR);
    Allow(kPatience);
    Drain(0);
  }

  void Drain(size_t /*bytes*/) {
    input_.clear();
    socket_.async_read_some(input_.prepare(kBodyPieceBytes),
                            Then{shared_from_this(), &Connection::Drain});
  }

  Shared& shared_;
  asio::posix::stream_descriptor socket_;
  std::optional<asio::ssl::stream<asio::posix::stream_descriptor&>> tls_;
  asio::steady_timer timer_;
  std::list<Connection*>::iterator position_;

  boost::beast::flat_buffer input_;
  std::optional<http::request_parser<http::buffer_body>> parser_;
  size_t header_bytes_ = 0;
  // A request has one of these two.
  std::optional<HttpReply> early_reply_;
  std::unique_ptr<HttpExchange> exchange_;
  // A worker has the exchange, and may look at the socket.
  bool answering_ = false;

  std::string output_;
  size_t written_ = 0;
  Step after_output_ = nullptr;
};

asio::ssl::context TlsFor(const AccessOptions& access) try {
  asio::ssl::context tls(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
  tls.use_certificate_chain(asio::buffer(wire::ReadSecret(access.tls_cert)));
  tls.use_private_key(asio::buffer(wire::ReadSecret(access.tls_key)), asio::ssl::context::pem);
  if (access.tls_client_ca.empty()) return tls;
  tls.add_certificate_authority(asio::buffer(wire::ReadSecret(access.tls_client_ca)));
  tls.set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
  // Without one, OpenSSL fails any caller who resumes a session.
  constexpr unsigned char kSessionContext[] = "rbm";
  SSL_CTX_set_session_id_context(tls.native_handle(), kSessionContext, sizeof(kSessionContext));
  return tls;
} catch (const boost::system::system_error& error) {
  Reject("the TLS files are no matching PEM files: {}", error.what());
}

}  // namespace

// The thread that serves the connections, and the listener that feeds it.
class HttpServer::Loop {
 public:
  Loop(const Options& options, HttpHandler handler)
      : limits_(options), listener_(std::in_place, options.http_listen, "--http-listen") {
    shared_.handler = std::move(handler);
    if (!options.access.tls_cert.empty()) shared_.tls = TlsFor(options.access);
    listener_->Start(limits_.http_ceiling, [this](int /*listening*/, int connection) {
      asio::post(shared_.io, [this, connection] { Adopt(connection); });
    });
    thread_ = std::thread([this] { Run(); });
  }

  ~Loop() {
    listener_.reset();
    asio::post(shared_.io, [this] {
      shared_.stopping = true;
      KeepAtMost(0);
      work_.reset();
    });
    thread_.join();
  }

  int port() const { return listener_->port(); }

 private:
  // A step that throws loses its own connection alone.
  void Run() {
    while (!shared_.io.stopped()) {
      try {
        shared_.io.run();
      } catch (const std::exception& error) {
        Log(Level::kError, fmt::format("dropped an HTTP connection: {}", error.what()));
      }
    }
  }

  // A newcomer may be a probe, so it is never the one to give way.
  void Adopt(int descriptor) {
    KeepAtMost(limits_.http_connections - 1);
    std::make_shared<Connection>(shared_, descriptor)->Start();
  }

  void KeepAtMost(size_t count) {
    std::list<Connection*>& all = shared_.connections;
    for (auto next = all.begin(); next != all.end() && all.size() > count;) {
      Connection& connection = **next++;
      if (!connection.answering()) connection.Close();
    }
  }

  const ConnectionLimits limits_;
  Shared shared_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{shared_.io.get_executor()};
  std::optional<Listener> listener_;
  std::thread thread_;
};

HttpServer::HttpServer(const Options& options, HttpHandler handler)
    : loop_(std::make_unique<Loop>(options, std::move(handler))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return loop_->port(); }

}  // namespace rbm::server
