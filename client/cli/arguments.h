#pragma once

#include <optional>
#include <string>

#include "client/credentials.h"
#include "core/table/formats/table_reader.h"
#include "rbm/v1/model.pb.h"

namespace rbm::cli {

struct Session;
struct Outcome;

// The command line. Each command reads only the fields that it has options for.
struct Arguments {
  Outcome (*command)(const Session&) = nullptr;
  std::string server = "127.0.0.1:50051";
  // If set, the command starts a server of its own there.
  std::string data_dir;
  bool json = false;
  Credentials credentials;

  // A model, a reference to a version, or a job.
  std::string name;
  std::string file;
  std::string output;
  ReadOptions read;
  bool unseen_as_missing = false;
  std::vector<std::string> keep;
  ImageShape image;

  v1::TrainingOptions training;
  std::string valid_file;
  std::string labels_file;
  std::string valid_labels_file;
  std::string dataset;
  std::string valid_dataset;
  bool go_on = false;
  bool detach = false;

  std::optional<uint64_t> seed;
  std::optional<uint32_t> count;
  std::optional<uint32_t> steps;
  std::optional<uint32_t> causes;
  uint32_t temperatures = 0;
  std::optional<float> temperature;
  uint32_t layer = 0;
  bool sampled = false;
  bool expectations = false;
  bool probabilities = false;
  bool normalized = false;
  v1::Method method = v1::METHOD_UNSPECIFIED;

  uint32_t callers = 16;
  double seconds = 5;
  v1::Encoding reply = v1::ENCODING_FLOAT32;

  std::string tag;
  bool remove = false;
  bool force = false;
};

// Empty if it has printed the help or the version. Throws at a mistake.
std::optional<Arguments> ParseArguments(int argc, char** argv);

}  // namespace rbm::cli
