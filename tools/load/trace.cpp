#include "tools/load/trace.h"

#include <fmt/format.h>

#include <functional>
#include <map>
#include <set>
#include <sstream>
#include <thread>

#include "io/base/text.h"
#include "io/protocol/http/json.h"
#include "sluice/client.h"
#include "sluice/policy.h"
#include "tables/routes/url_path.h"
#include "tools/input/request_log.h"
#include "tools/load/connection.h"
#include "tools/load/replies.h"
#include "tools/load/report.h"
#include "tools/read_flags.h"
#include "tools/report/progress.h"

namespace sluice::load {
namespace {

constexpr auto kAnswerWithin = std::chrono::seconds(10);
constexpr size_t kErrorsShown = 10;

using Buckets = std::set<std::string>;  // "UpdateVMResource"

struct Row {
  std::string method;
  std::string url;
  std::string region;
  std::string azure_header;
  size_t line;
};

struct Outcome {
  Verdict verdict = Verdict::admitted;
  Buckets buckets = {};
  std::string error = {};
};

// The bucket names in a header such as "Microsoft.Compute/UpdateVMResource;11,…".
Buckets buckets_in(std::string_view header) {
  Buckets buckets;
  std::istringstream entries{std::string(header)};
  for (std::string entry; std::getline(entries, entry, ',');) {
    const std::string name = entry.substr(0, entry.find(';'));
    if (!name.empty()) buckets.insert(name.substr(name.find('/') + 1));
  }
  return buckets;
}

std::string bucket_name(const std::string& policy, uint8_t level) { return policy + std::string(bucket_suffix(level)); }

// Escapes what would end or break a request line.
std::string percent_encoded(std::string_view text, std::string_view also = {}) {
  std::string encoded;
  for (const unsigned char byte : text) {
    const bool plain = byte > ' ' && byte < 0x7f && also.find(static_cast<char>(byte)) == std::string_view::npos;
    encoded += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string gate_target(const Row& row) {
  const std::string_view path = without_scheme_and_host(std::string_view(row.url).substr(0, row.url.find('#')));
  const std::string region = row.region.empty() ? "" : "/regions/" + percent_encoded(row.region, "/?#%");
  return fmt::format("/v1{}/gate{}{}", region, path.starts_with('/') ? "" : "/", percent_encoded(path));
}

class HttpSender {
 public:
  explicit HttpSender(const std::string& server) : address_(resolve_address(server)), host_(http_host_of(server)) {}

  Outcome send(const Row& row) {
    const Deadline deadline = Deadline::clock::now() + kAnswerWithin;
    if (!socket_) socket_.emplace(address_, false, deadline);
    socket_->send_all(
        fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\n\r\n", percent_encoded(row.method), gate_target(row), host_),
        deadline);
    std::string input;
    std::optional<HttpResponse> response;
    while (!(response = read_http_response(input, row.method == "HEAD"))) {
      std::array<char, 4096> bytes;
      input.append(bytes.data(), socket_->receive(bytes.data(), bytes.size(), deadline));
    }
    if (response->header("connection") == "close") socket_.reset();
    // To match the native protocol, two responses count as too costly: a 429 that has no wait, and the 403 for a
    // request that no route matches.
    const bool is_too_costly = (response->status == 403 && response->verdict() != Verdict::blocked) ||
                               (response->status == 429 && !response->header("retry-after"));
    return {is_too_costly ? Verdict::too_costly : response->verdict(),
            buckets_in(response->header("x-ms-ratelimit-remaining-resource").value_or("")),
            fmt::format("{} {}", response->status, response->body)};
  }

 private:
  Address address_;
  std::string host_;
  std::optional<Socket> socket_;
};

Outcome send_natively(Client& client, const Row& row) {
  const RoutedAnswer routed = client.route({.method = row.method, .url = row.url, .region = row.region});
  const Answer& answer = routed.answer;
  if (answer.fault == Fault::no_answer) throw std::runtime_error(client.last_error());
  Outcome outcome{
      answer.verdict, {}, answer.fault == Fault::none ? client.last_error() : std::string(describe(answer.fault))};
  for (const RoutedCheck& check : routed.checks) {
    if (check.answer.resource.remaining >= 0) outcome.buckets.insert(bucket_name(check.policy, kResourceLevel));
    if (check.answer.subscription.remaining >= 0) outcome.buckets.insert(bucket_name(check.policy, kSubscriptionLevel));
  }
  return outcome;
}

// Compares the buckets that the server named with those in Azure's recorded header. Only policies whose limits Azure
// publishes are compared.
class AzureComparison {
 public:
  AzureComparison() {
    for (const Policy& policy : azure_policies()) {
      for (const uint8_t level : {kResourceLevel, kSubscriptionLevel})
        published_.insert(bucket_name(policy.name, level));
    }
  }

  void add(std::string_view azure_header, const Buckets& named) {
    if (azure_header.empty()) return;
    Buckets expected = buckets_in(azure_header);
    std::erase_if(expected, [this](const std::string& bucket) { return !published_.contains(bucket); });
    ++compared_;
    if (expected == named) {
      ++same_;
    } else {
      ++differences_[fmt::format("Azure named [{}] and the server [{}]", fmt::join(expected, ", "),
                                 fmt::join(named, ", "))];
    }
  }

  [[nodiscard]] Findings findings() const {
    if (compared_ == 0) return {};
    Findings found{
        fmt::format("{} of {} rows named the buckets that Azure named\n", with_commas(same_), with_commas(compared_))};
    found.json_members.emplace_back([compared = compared_, same = same_](JsonWriter& json) {
      json.member("compared_with_azure", compared);
      json.member("same_as_azure", same);
    });
    for (const auto& [difference, count] : differences_) {
      found.lines += fmt::format("  in {}, {}\n", with_commas(count), printable(difference));
    }
    return found;
  }

 private:
  Buckets published_;
  std::map<std::string, uint64_t> differences_;
  uint64_t compared_ = 0;
  uint64_t same_ = 0;
};

std::vector<Row> read_rows(RequestLog& log) {
  std::vector<Row> rows;
  while (const auto request = log.next()) {
    if (request->method.empty()) continue;
    rows.push_back({std::string(request->method), std::string(request->url), std::string(request->region),
                    std::string(header_of({.headers = request->headers}, "azure_header").text), request->line});
  }
  print_notes(log.unused_rows().sentences("requests"));
  return rows;
}

std::function<Outcome(const Row&)> sender_for(const Workload& workload) {
  if (workload.protocol == Protocol::http) {
    return [sender = std::make_shared<HttpSender>(workload.servers[0]), server = workload.servers[0]](const Row& row) {
      try {
        return sender->send(row);
      } catch (const std::runtime_error& error) {
        throw std::runtime_error(server + ": " + error.what());
      }
    };
  }
  const ClientOptions options{.servers = workload.servers,
                              .transport = workload.protocol == Protocol::udp ? Transport::udp : Transport::tcp,
                              .deadline = kAnswerWithin};
  return [client = std::make_shared<Client>(options)](const Row& row) { return send_natively(*client, row); };
}

}  // namespace

bool send_trace(const Workload& workload, const std::string& path, const ReadOptions& options) {
  RequestLog log(std::vector{path}, options);
  const std::vector<Row> rows = read_rows(log);
  const auto send = sender_for(workload);
  AzureComparison comparison;
  RunCounts counts;
  uint64_t sent = 0;
  {
    Progress progress("sending", rows.size());
    const uint64_t began_ns = clock_ns();
    for (const Row& row : rows) {
      if (sent == workload.check_count || counts.elapsed_ns >= workload.duration_ns) break;
      const uint64_t due_ns = workload.rate == 0 ? clock_ns() : began_ns + sent * 1'000'000'000 / workload.rate;
      std::this_thread::sleep_until(Deadline(std::chrono::nanoseconds(due_ns)));
      const Outcome outcome = send(row);
      counts.latency_ns.add(clock_ns() - due_ns);
      counts.elapsed_ns = clock_ns() - began_ns;
      if (++counts[outcome.verdict] <= kErrorsShown && outcome.verdict == Verdict::error) {
        fmt::print(stderr, "sluice: {}:{}: {}\n", printable(name_of_input(path)), row.line, printable(outcome.error));
      }
      comparison.add(row.azure_header, outcome.buckets);
      progress.update(++sent);
    }
  }
  print_report(counts, comparison.findings(), workload.json);
  return counts[Verdict::error] == 0;
}

}  // namespace sluice::load
