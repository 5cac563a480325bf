#include "io/config/likely_mistakes.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "io/base/duration_text.h"
#include "io/base/text.h"

namespace sluice {
namespace {

bool is_network(const std::string& text) {
  const size_t slash = text.find('/');
  if (slash == text.npos || text.ends_with('/') || text.find_first_not_of("0123456789", slash + 1) != text.npos) {
    return false;
  }
  const std::string host = text.substr(0, slash);
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 || inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

// The name in a placeholder as web frameworks write it: ":id", "<id>", "<int:id>" or "[id]". Empty for other text.
std::string_view name_in_foreign_placeholder(std::string_view text) {
  if (text.starts_with(':')) return text.substr(1, text.find_first_of("(.:", 1) - 1);
  if (!(text.starts_with('<') && text.ends_with('>')) && !(text.starts_with('[') && text.ends_with(']'))) return {};
  text = text.substr(1, text.size() - 2);
  return text.substr(text.rfind(':') + 1);
}

}  // namespace

std::string mistake_in_period(std::string_view period) {
  // Beside another unit, as in "1H30M", an M is plainly minutes.
  const size_t unit = period.find_first_not_of("0123456789. \t");
  if (unit == period.npos || trimmed(period.substr(unit)) != "M") return {};
  return fmt::format(R"(M means minutes, not months: the longest period is "24h"; if you mean minutes, write "{}")",
                     format_duration(parse_duration_ms(period)));
}

std::string mistake_in_overridden_name(const std::string& subscription) {
  const auto only_that_name = [&](std::string_view advice) {
    return fmt::format(R"("{}" fits only a subscription of exactly that name; {})", subscription, advice);
  };
  if (is_network(subscription)) return only_that_name("for takes no networks, so list each address");
  if (subscription == "*") return only_that_name("to change the limits of all, change the policy");
  if (subscription.find('*') != subscription.npos || subscription.starts_with('^')) {
    return only_that_name("for takes no patterns, so list each subscription");
  }
  if (subscription.find(',') != subscription.npos) return only_that_name(R"(write several as ["a", "b"])");
  if (trimmed(subscription) != subscription) return only_that_name("remove the space around it");
  return {};
}

std::string mistake_in_path(std::string_view path) {
  for (const std::string& segment : segments_of(path, false)) {
    const bool is_regular_expression = segment.find("[^") != segment.npos || segment.find("\\d") != segment.npos ||
                                       segment.find("\\w") != segment.npos || segment.find("]+") != segment.npos;
    const std::string_view name = is_regular_expression ? "name" : name_in_foreign_placeholder(segment);
    if (name.empty()) continue;
    return fmt::format(R"(the path segment "{}" fits only that very text; to fit any segment, write {{{}}})", segment,
                       name);
  }
  return {};
}

std::string mistake_in_template(std::string_view text, const PathPattern& pattern) {
  if (text.find('{') != text.npos) return {};
  const auto one_bucket = [&](const std::string& advice) {
    return fmt::format(R"("{}" is plain text, so all requests share that name; {})", text, advice);
  };
  std::string_view name = name_in_foreign_placeholder(text);
  if (name.empty()) name = text.substr(text.starts_with('$') ? 1 : 0);
  for (const PatternSegment& segment : pattern) {
    if (segment.kind == PatternSegment::Kind::capture && segment.text == name) {
      return one_bucket(fmt::format(R"(for the path's segment, write "{{{}}}")", name));
    }
  }
  if (lower_case(text).starts_with("header:"))
    return one_bucket(fmt::format(R"(for the header, write "{{{}}}")", text));
  return name == text ? "" : one_bucket(template_contents(pattern));
}

std::string mistake_in_method(std::string_view upper_case_method) {
  if (upper_case_method != "ANY" && upper_case_method != "ALL") return {};
  return fmt::format("{} fits only a method of that name; leave methods out to fit all", upper_case_method);
}

}  // namespace sluice
