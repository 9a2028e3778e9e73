#pragma once

#include <string>
#include <vector>

namespace rbm::server {

struct AccessOptions {
  std::string token;
  std::string token_file;
  std::string read_token;
  std::string read_token_file;
  bool no_auth = false;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
};

// A model that is loaded at the start and stays in memory.
struct Preload {
  // NAME, or without a file also NAME@3 or NAME@TAG.
  std::string model;
  // If set, it is imported whenever it differs from the one that was imported last.
  std::string file;
};

// docs/server.md describes them.
struct Options {
  std::string listen = "127.0.0.1:50051";
  std::string http_listen;
  std::string data_dir = "rbm-data";
  size_t threads = 1;
  bool read_only = false;
  // 0 for no limit.
  double connection_seconds = 0;

  size_t memory = size_t{4} << 30;
  size_t max_calls = 128;
  size_t max_queue = 512;
  size_t max_jobs = 100;
  size_t max_dataset_disk = size_t{100} << 30;
  double idle_seconds = 600;
  double checkpoint_seconds = 30;
  double grace_seconds = 20;

  AccessOptions access;
  std::vector<Preload> preload;
};

}  // namespace rbm::server
