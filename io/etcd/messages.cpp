#include "io/etcd/messages.h"

#include <openssl/evp.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/base/json_writer.h"
#include "io/base/text.h"
#include "tables/read_integer.h"

namespace sluice::etcd {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxErrorBytes = 300;

std::string to_base64(const std::string& bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

std::string bytes_in(const Json& object, const char* name) {
  if (!object.contains(name)) return {};
  const auto& text = object[name].get_ref<const std::string&>();
  std::string bytes(text.size() / 4 * 3 + 3, '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;  // which OpenSSL counts as bytes
  if (size < padding) throw std::invalid_argument("not base64");
  bytes.resize(size - padding);
  return bytes;
}

uint64_t number_in(const Json& object, const char* name) {
  int64_t number = 0;
  if (!read_integer(object.value(name, "0"), number)) throw std::invalid_argument("not a number");
  return number;
}

const Json& list_in(const Json& object, const char* name) {
  static const Json kNone = Json::array();
  return object.contains(name) ? object[name] : kNone;
}

void write_range(JsonWriter& json, const KeyRange& range) {
  json.member("key", to_base64(range.key));
  if (!range.end.empty()) json.member("range_end", to_base64(range.end));
}

Request request_of_number(std::string_view path, std::string_view name, int64_t number) {
  return {path, json_object([&](JsonWriter& json) { json.member(name, number); })};
}

// A stream wraps its errors, and the name of their code depends on etcd's version.
Reply error_in(const Json& document) {
  const Json& status = document.contains("error") && document["error"].is_object() ? document["error"] : document;
  const auto code = status.value("grpc_code", status.value("code", Code::unknown));
  return {.code = code == Code::ok ? Code::unknown : code,
          .error = printable_message(status.at("message").get<std::string>().substr(0, kMaxErrorBytes))};
}

Reply result_in(const Json& result) {
  Reply reply{
      .listing = {.revision = number_in(result.at("header"), "revision"), .has_more = result.value("more", false)},
      .has_succeeded = result.value("succeeded", false),
      .lease = number_in(result, "ID"),
      .time_to_live_s = number_in(result, "TTL"),
      .is_watch_canceled = result.value("canceled", false)};
  // A watch that is refused, as for want of permission, is created and canceled in one message.
  if (reply.is_watch_canceled && result.value("created", false)) {
    reply.code = Code::permission_denied;
    reply.error = printable_message(result.value("cancel_reason", "the watch is refused").substr(0, kMaxErrorBytes));
  }
  for (const Json& entry : list_in(result, "kvs")) {
    reply.listing.entries.push_back({bytes_in(entry, "key"), bytes_in(entry, "value"),
                                     number_in(entry, "create_revision"), number_in(entry, "mod_revision"),
                                     number_in(entry, "lease")});
  }
  for (const Json& event : list_in(result, "events")) {
    reply.last_event_revision = std::max(reply.last_event_revision, number_in(event.at("kv"), "mod_revision"));
  }
  return reply;
}

}  // namespace

Request range_request(const KeyRange& range, uint64_t limit, uint64_t revision) {
  return {"/v3/kv/range", json_object([&](JsonWriter& json) {
            write_range(json, range);
            json.member("limit", limit);
            json.member("revision", revision);
          })};
}

Request transaction_request(const Transaction& transaction) {
  return {"/v3/kv/txn", json_object([&](JsonWriter& json) {
            json.begin_array("compare");
            for (const Condition& condition : transaction.conditions) {
              const bool is_creation = condition.of == Condition::Of::create_revision;
              json.begin_object();
              json.member("key", to_base64(condition.key));
              json.member("result", "EQUAL");
              json.member("target", is_creation ? "CREATE" : "MOD");
              json.member(is_creation ? "create_revision" : "mod_revision", condition.revision);
              json.end_object();
            }
            json.end_array();
            json.begin_array("success");
            for (const Put& put : transaction.puts) {
              json.begin_object();
              json.begin_object("request_put");
              json.member("key", to_base64(put.key));
              json.member("value", to_base64(put.value));
              json.member("lease", static_cast<int64_t>(put.lease));
              json.end_object();
              json.end_object();
            }
            for (const KeyRange& range : transaction.deletes) {
              json.begin_object();
              json.begin_object("request_delete_range");
              write_range(json, range);
              json.end_object();
              json.end_object();
            }
            json.end_array();
          })};
}

Request watch_request(const KeyRange& range, uint64_t after_revision) {
  return {"/v3/watch", json_object([&](JsonWriter& json) {
            json.begin_object("create_request");
            write_range(json, range);
            json.member("start_revision", after_revision + 1);
            json.end_object();
          })};
}

Request compaction_request(uint64_t revision) { return request_of_number("/v3/kv/compaction", "revision", revision); }
Request grant_request(std::chrono::seconds time_to_live) {
  return request_of_number("/v3/lease/grant", "TTL", time_to_live.count());
}
Request renewal_request(uint64_t lease) { return request_of_number("/v3/lease/keepalive", "ID", lease); }
Request revocation_request(uint64_t lease) { return request_of_number("/v3/lease/revoke", "ID", lease); }

std::optional<Reply> parse_reply(std::string_view json) {
  try {
    const Json document = Json::parse(json);
    if (document.contains("error") || document.contains("code")) return error_in(document);
    return result_in(document.contains("result") ? document["result"] : document);
  } catch (const Json::exception&) {
    return std::nullopt;
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

}  // namespace sluice::etcd
