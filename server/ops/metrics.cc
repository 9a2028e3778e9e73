#include "server/ops/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace rbm::server {

using prometheus::Family;
using Buckets = prometheus::Histogram::BucketBoundaries;

struct Metrics::Families {
  prometheus::Registry registry;
  Family<prometheus::Counter>& calls = prometheus::BuildCounter()
                                           .Name("rbm_calls_total")
                                           .Help("Calls that have ended.")
                                           .Register(registry);
  Family<prometheus::Counter>& errors = prometheus::BuildCounter()
                                            .Name("rbm_errors_total")
                                            .Help("Calls that failed or were refused.")
                                            .Register(registry);
  Family<prometheus::Counter>& rows = prometheus::BuildCounter()
                                          .Name("rbm_rows_total")
                                          .Help("Rows of the calls that succeeded.")
                                          .Register(registry);
  Family<prometheus::Histogram>& seconds = prometheus::BuildHistogram()
                                               .Name("rbm_call_duration_seconds")
                                               .Help("From a call's arrival to its end.")
                                               .Register(registry);
  prometheus::Histogram& batches = prometheus::BuildHistogram()
                                       .Name("rbm_batch_calls")
                                       .Help("Feature calls that left the queue together.")
                                       .Register(registry)
                                       .Add({}, Buckets{1, 2, 4, 8, 16, 32, 64});
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

Metrics::Series Metrics::SeriesOf(const std::string& method) {
  const Labels labels{{"method", method}};
  return {method, &families_->calls.Add(labels), &families_->rows.Add(labels),
          &families_->seconds.Add(
              labels, Buckets{1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100})};
}

void Metrics::AddGauge(const std::string& name, const std::string& help,
                       std::function<double()> read, const Labels& labels) {
  gauges_.emplace_back(
      &prometheus::BuildGauge().Name(name).Help(help).Register(families_->registry).Add(labels),
      std::move(read));
}

void Metrics::CountCall(const Series& series, std::string_view error, double seconds, size_t rows) {
  series.calls->Increment();
  series.seconds->Observe(seconds);
  if (error.empty()) return series.rows->Increment(static_cast<double>(rows));
  families_->errors.Add({{"method", series.method}, {"code", std::string(error)}}).Increment();
}

void Metrics::CountBatch(size_t calls) { families_->batches.Observe(static_cast<double>(calls)); }

std::string Metrics::Text() const {
  for (const auto& [gauge, read] : gauges_) gauge->Set(read());
  return prometheus::TextSerializer().Serialize(families_->registry.Collect());
}

}  // namespace rbm::server
