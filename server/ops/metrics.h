#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace prometheus {
class Counter;
class Gauge;
class Histogram;
}  // namespace prometheus

namespace rbm::server {

// What Prometheus scrapes. Set it up first; from then on it is thread-safe.
class Metrics {
 public:
  // The series of one method.
  struct Series {
    std::string method;
    prometheus::Counter* calls;
    prometheus::Counter* rows;
    prometheus::Histogram* seconds;
  };
  using Labels = std::map<std::string, std::string>;

  Metrics();
  ~Metrics();

  Series SeriesOf(const std::string& method);
  // `read` is called at each scrape.
  void AddGauge(const std::string& name, const std::string& help, std::function<double()> read,
                const Labels& labels = {});

  // `error` is the name of a status code, or empty.
  void CountCall(const Series& series, std::string_view error, double seconds, size_t rows);
  void CountBatch(size_t calls);
  std::string Text() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
  std::vector<std::pair<prometheus::Gauge*, std::function<double()>>> gauges_;
};

}  // namespace rbm::server
