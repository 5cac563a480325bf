#include <fmt/format.h>
#include <gmock/gmock.h>

#include "io/config/config_file.h"
#include "io/config/rls/limits.h"
#include "io/config/rls/reader.h"

namespace sluice {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

const std::string kTop = "domain: d\ndescriptors:\n";  // so the first descriptor is on line 3
const std::string kDay = "rate_limit: {unit: day, requests_per_unit: 5}";

LoadedRls load(const std::vector<std::string>& texts, const RlsOptions& options = {}) {
  RlsFolder folder;
  for (const std::string& text : texts) folder.files.push_back({fmt::format("etc/{}.yaml", folder.files.size()), text});
  return parse_rls_folder(folder, options);
}

std::vector<RlsNode> nodes_of(const std::string& text) { return load({text}).configuration->domains.at(0).descriptors; }
RlsNode node_of(const std::string& fields) { return nodes_of(kTop + "- {key: k, " + fields + "}\n").at(0); }

std::string error_of(const std::vector<std::string>& texts, const RlsOptions& options = {}) {
  try {
    load(texts, options);
    return "accepted";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

auto Says(int line, const std::string& words) {  // NOLINT(readability-identifier-naming)
  return AllOf(StartsWith(fmt::format("etc/0.yaml:{}: ", line)), HasSubstr(words));
}

std::string repeated(const std::string& text, size_t count) {
  std::string all;
  for (size_t at = 0; at < count; ++at) all += text;
  return all;
}

TEST(RlsReader, ReadsEveryKey) {
  const LoadedRls loaded = load({R"(---
# A comment.
domain: shop
descriptors:
  - key: account
    value: "a*"
    share_threshold: true
    value_to_metric: true
    descriptors:
      - key: path
        shadow_mode: true
        quota_mode: true
        detailed_metric: true
        metadata: {refusals: charged}
        rate_limit:
          unit: MiNuTe
          requests_per_unit: 4294967295
          name: narrow
          replaces:
            - name: wide
  - key: account
    value: internal
    rate_limit: {unlimited: true, name: wide}
)"});
  const RlsNode path{.key = "path",
                     .limit = RlsLimit{RlsUnit::minute, UINT32_MAX, "narrow", {"wide"}},
                     .shadow_mode = true,
                     .quota_mode = true,
                     .detailed_metric = true,
                     .charges_refusals = true,
                     .place = "0.yaml:10"};
  const RlsDomain shop{
      "shop",
      {{.key = "account",
        .value = "a*",
        .children = {path},
        .share_threshold = true,
        .value_to_metric = true,
        .place = "0.yaml:5"},
       {.key = "account", .value = "internal", .limit = RlsLimit{.name = "wide"}, .place = "0.yaml:21"}}};
  EXPECT_THAT(loaded.configuration->domains, ElementsAre(shop));
  EXPECT_THAT(loaded.warnings, IsEmpty());
}

TEST(RlsReader, ScalarsAreReadAsGoReadsThem) {
  for (const char* text : {"404", "007", "1.50", "0x1F", "true", "No", "2024-01-02", "a:b", "/é*"}) {
    EXPECT_EQ(node_of("value: "s + text).value, text);
  }
  for (const char* none : {"", "~", "null", "NULL", "''"}) EXPECT_EQ(node_of("value: "s + none).value, "");
  EXPECT_EQ(node_of("value: 'null'").value, "null");
  for (const char* word : {"true", "Yes", "ON", "y"}) EXPECT_TRUE(node_of("shadow_mode: "s + word).shadow_mode);
  for (const char* word : {"False", "no", "off", "N", "~"}) EXPECT_FALSE(node_of("shadow_mode: "s + word).shadow_mode);
  for (const char* number : {"1000", "1_000", "+1000", "0x3E8", "01750", "0o1750", "0b1111101000", "'1000'"}) {
    EXPECT_EQ(node_of("rate_limit: {unit: day, requests_per_unit: "s + number + "}").limit->requests_per_unit, 1000);
  }
  EXPECT_EQ(node_of("rate_limit: , descriptors: , metadata: ").limit, std::nullopt);
  EXPECT_THAT(nodes_of("domain: 7"), IsEmpty());
}

TEST(RlsReader, LineEndsAndEncodingsChangeNothing) {
  const std::string clean = kTop + "  - key: k\n    value: v\n    " + kDay + "\n";
  std::string crlf, cr, utf16_little = "\xFF\xFE", utf16_big = "\xFE\xFF";
  for (const char byte : clean) {
    crlf += byte == '\n' ? "\r\n" : std::string(1, byte);
    cr += byte == '\n' ? '\r' : byte;
    utf16_little += {byte, '\0'};
    utf16_big += {'\0', byte};
  }
  for (const std::string& text : {crlf, cr, "\xEF\xBB\xBF" + crlf, utf16_little, utf16_big, clean + "---\n",
                                  clean + "...\n", clean + "# caf\xE9", clean.substr(0, clean.size() - 1)}) {
    EXPECT_EQ(nodes_of(text), nodes_of(clean)) << text;
    EXPECT_THAT(load({text}).warnings, IsEmpty()) << text;
  }
}

TEST(RlsReader, MergesApplyInOrderAndReachIntoALimit) {
  const LoadedRls loaded = load({kTop + "- &a {key: a, shadow_mode: true, " + kDay + R"(}
- &b {key: b, value: v, rate_limit: &hourly {unit: hour, requests_per_unit: 2}}
- {<<: *a, key: c, rate_limit: {requests_per_unit: 9}}
- {<<: [*b, *a], key: d}
- {key: e, rate_limit: {<<: *hourly, requests_per_unit: 3}}
- {value: lost, <<: *b, key: f}
)"});
  const std::vector<RlsNode>& nodes = loaded.configuration->domains[0].descriptors;
  EXPECT_EQ(nodes[2].limit, (RlsLimit{RlsUnit::day, 9}));
  EXPECT_EQ(nodes[3].limit, (RlsLimit{RlsUnit::hour, 2}));
  EXPECT_TRUE(nodes[3].shadow_mode);
  EXPECT_EQ(nodes[4].limit, (RlsLimit{RlsUnit::hour, 3}));
  EXPECT_EQ(nodes[5].value, "v");
  EXPECT_THAT(loaded.warnings, ElementsAre(Says(8, "put it after the <<")));
}

TEST(RlsReader, ErrorsNameTheLineAndTheCure) {
  const std::string limit = kTop + "- key: k\n  rate_limit:\n";
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {"", 1, "the file is empty"},
      {"Read me.\n", 1, "every file of the folder is read"},
      {"descriptors: []\n", 1, "needs a domain"},
      {"\ndomain:\ndescriptors:\n", 2, "needs a domain"},
      {"domain: [a]\n", 1, "one text"},
      {"data: {}\napiVersion: v1\nkind: ConfigMap\n", 2, "Kubernetes manifest"},
      {"domain: d\nDescriptor: []\n", 2, R"(did you mean "descriptors"?)"},
      {"domain: d\ncolour: red\n", 2, "takes domain, descriptors"},
      {"domain: d\n{{ .Values.rules }}: x\n", 2, "template"},
      {kTop + "  key: k\n", 2, "must be a list"},
      {kTop + "- k\n", 3, "must be a mapping"},
      {kTop + "- value: v\n", 3, "needs a key"},
      {kTop + "- key: k\n  rateLimit: {}\n", 4, R"(did you mean "rate_limit"?)"},
      {kTop + "- key: k\n  shadow_mode: 1\n", 4, "true or false"},
      {kTop + "- key: k\n  value: v\n  share_threshold: true\n", 5, "with a *"},
      {kTop + "- key: k\n- key: k\n  value: ''\n", 4, "also at 0.yaml:3"},
      {kTop + "- key: k\n  <<: 5\n", 4, "alias of a mapping"},
      {kTop + "- key: k\n  value: *.example.com\n", 4, "in quotes"},
      {kTop + "- key: k\n  value: *\n", 4, "in quotes"},
      {kTop + "- key: k\n  value: \"v\n- key: other\n", 4, "never closed"},
      {kTop + "- {key: k\n- {key: other}\n", 3, "is missing"},
      {kTop + "- key: k\n value: v\n", 4, "not valid YAML"},
      {kTop + "- key: k\n\tvalue: v\n", 4, "with spaces"},
      {"domain:\u00A0d\ndescriptors:\n", 2, "no-break space"},
      {kTop + "- key: caf\xE9\n", 3, "UTF-8"},
      {kTop + "- key: !!binary =\n", 3, "write the text itself"},
      {kTop + "- key: k\n\0\0\0"s, 4, "control character"},
      {kTop + "- &a {key: k, descriptors: [*a]}\n", 3, "never end"},
      {kTop + "- key: k\n  \"\\e[2J\": 1\n", 4, "\\x1b[2J"},
      {limit + "    requests_per_unit: 1\n", 4, "needs a unit"},
      {limit + "    unit: minutes\n", 5, R"(did you mean "minute"?)"},
      {limit + "    unit: unknown\n", 5, "the units are second, minute"},
      {limit + "    unlimited: true\n    unit: day\n", 6, "remove one"},
      {limit + "    unit: day\n    requests_per_unit: 4294967296\n", 6, "0 to 4294967295"},
      {limit + "    unit: day\n    requests_per_unit: -1\n", 6, "whole number"},
      {limit + "    unit: day\n    requests_per_unit: 1,000\n", 6, "whole number"},
      {limit + "    unlimited: true\n    replaces: [a]\n", 6, R"("name: ...")"},
      {limit + "    unlimited: true\n    replaces:\n    - name:\n", 7, "needs the name"},
      {limit + "    unlimited: true\n    name: a\n    replaces:\n    - name: a\n", 8, "its own name"},
  };
  for (const auto& [text, line, words] : cases) EXPECT_THAT(error_of({text}), Says(line, words)) << text;
}

TEST(RlsReader, WhatHasNoEffectGetsAWarning) {
  const std::string rule = kTop + "- key: k\n  " + kDay + "\n";
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {rule + "  metadata:\n    team: {a: [1, 2.5]}\n", 6, R"("team" has no effect)"},
      {rule + "  metadata: [1]\n", 5, "has no effect"},
      {rule + "  metadata: {refusal: charged}\n", 5, R"(did you mean "refusals"?)"},
      {rule + "  metadata: {refusals: free}\n", 5, R"(only as "charged")"},
      {rule + "  unit: hour\n", 5, "it belongs in rate_limit"},
      {rule + "  key: other\n", 3, "overridden by the one on line 5"},
      {rule + "---\ndomain: other\n", 6, "first YAML document"},
      {rule + "---\n[ {", 6, "first YAML document"},
      {kTop + "- key: k\n  rate_limit: {unlimited: true, shadow_mode: true}\n", 4, "it belongs in a descriptor"},
      {kTop + "- key: k\n  rate_limit: {unlimited: true, requests_per_unit: 5}\n", 4, "beside unlimited"},
      {kTop + "- key: k\n  rate_limit: {unlimited: true, replaces: [{name: x}]}\n", 3, R"(replaces "x", but no)"},
      {kTop + "- key: k\n  rate_limit: {unit: day}\n", 4, "refuses everything"},
      {kTop + "- key: k\n  rate_limit: {unit: day, requests_per_unit: 010}\n", 4, "so it is 8"},
      {kTop + "- key: k\n  shadow_mode: true\n  descriptors: [{key: c, " + kDay + "}]\n", 4, "without a rate_limit"},
      {kTop + "- &a {key: k, quota_mode: true}\n- {<<: *a, key: other}\n", 3, "without a rate_limit"},
      {kTop + "- {key: k, value: /a*}\n- {key: k, value: /a/*/b}\n", 4, R"(hidden by "/a*" at 0.yaml:3)"},
      {kTop + "- {key: k}\n- {key: k, value: '*'}\n", 3, "hidden by"},
      {kTop + "- {key: k, value: ^/api/.*}\n", 3, "regular expression"},
      {kTop + "- {key: k, value: \u201C/a\u201D}\n", 3, "curly quotes"},
      {kTop + "- {key: k, value: 'a '}\n", 3, "with a space"},
      {kTop + "- key: k\n  value: >\n    a\n", 4, "line break"},
      {kTop + "- {key: remote_address, value: 10.0.0.0/8}\n", 3, "masked_remote_address"},
  };
  for (const auto& [text, line, words] : cases)
    EXPECT_THAT(load({text}).warnings, ElementsAre(Says(line, words))) << text;
  EXPECT_THAT(
      load({kTop + "- {key: k, value: /a/*/b}\n- {key: k, value: /a*}\n- {key: k, value: /a}\n- key: k"}).warnings,
      IsEmpty());
}

TEST(RlsReader, NamesTheCauseInAFileThatWasPasted) {
  EXPECT_THAT(error_of({"---\n# rules\n---\ndomain: d\n"}), HasSubstr("0.yaml:4: only a file's first YAML document"));
  EXPECT_THAT(error_of({"```yaml\ndomain: d\n```\n"}), HasSubstr("Markdown"));
}

TEST(RlsReader, ABudgetThatFreeRefusalsWouldNeverSpendGetsAWarning) {
  const std::string budget = kTop + "- key: k\n  quota_mode: true\n  " + kDay + "\n";
  const RlsOptions free{.settings = {.refusals_are_free = true}};
  EXPECT_THAT(load({budget}, free).warnings, ElementsAre(Says(4, "{refusals: charged}")));
  EXPECT_THAT(load({budget + "  metadata: {refusals: charged}\n"}, free).warnings, IsEmpty());
  EXPECT_THAT(load({budget}).warnings, IsEmpty());
}

TEST(RlsReader, FilesShareADomainOnlyIfAsked) {
  const std::string first = kTop + "- key: a\n";
  const std::string second = kTop + "- key: b\n";
  EXPECT_THAT(error_of({first, second}), AllOf(StartsWith("etc/1.yaml:1: "), HasSubstr("--rls-merge-domains")));
  const LoadedRls merged = load({first, second}, {.merges_domains = true});
  EXPECT_THAT(merged.configuration->domains,
              ElementsAre(RlsDomain{"d", {{.key = "a", .place = "0.yaml:3"}, {.key = "b", .place = "1.yaml:3"}}}));
  EXPECT_THAT(error_of({first, first}, {.merges_domains = true}), HasSubstr("also at 0.yaml:3"));
}

TEST(RlsReader, DomainsAndDepthAreLimited) {
  std::vector<std::string> files;
  while (files.size() < kMaxRlsDomains) files.push_back(fmt::format("domain: d{}", files.size()));
  EXPECT_EQ(error_of(files), "accepted");
  files.emplace_back("domain: last");
  EXPECT_THAT(error_of(files), HasSubstr("256 domains"));

  const auto nested = [](size_t depth) {
    return "{domain: d" + repeated(", descriptors: [{key: k", depth) + repeated("}]", depth) + "}";
  };
  EXPECT_EQ(error_of({nested(kMaxRlsDepth)}), "accepted");
  EXPECT_THAT(error_of({nested(kMaxRlsDepth + 1)}), Says(1, "32 deep"));
  EXPECT_THAT(error_of({nested(1'000)}), Says(1, "200 deep"));
  EXPECT_THAT(error_of({repeated("- ", 1'000'000)}), Says(1, "200 deep"));
  EXPECT_THAT(error_of({std::string(2'000'000, '[')}), Says(1, "1,000,000 items"));
}

TEST(RlsReader, AliasesCountAsWhatTheyStandFor) {
  const auto chain = [](const std::string& first, const char* link, int length) {
    std::string text = kTop + "- key: k\n  metadata:\n  - &a0 " + first + "\n";
    for (int at = 1; at < length; ++at) text += fmt::format(fmt::runtime(link), at, at - 1);
    return text;
  };
  EXPECT_THAT(error_of({chain("x", "  - &a{0} [*a{1}, *a{1}]\n", 80)}), HasSubstr("4,000,000 values"));
  EXPECT_THAT(error_of({chain(std::string(100'000, 'x'), "  - &a{0} [*a{1}, *a{1}]\n", 12)}), HasSubstr("32 MiB"));
  EXPECT_THAT(error_of({chain("{}", "  - &a{0} {{<<: *a{1}}}\n", 1'000)}), HasSubstr("200 deep"));
  EXPECT_THAT(
      error_of({chain("[]", "  - &a{0} [{{key: a, descriptors: *a{1}}}, {{key: b, descriptors: *a{1}}}]\n", 18) +
                "  descriptors: *a17\n"}),
      HasSubstr("250,000 descriptors"));
}

TEST(RlsReader, ManySiblingsLoadAndTheirWarningsAreCounted) {
  std::string text = kTop;
  for (int at = 0; at < 20'000; ++at) text += fmt::format("- key: k\n  value: v{}/*\n  shadow_mode: on\n", at);
  const LoadedRls loaded = load({text});
  EXPECT_EQ(loaded.configuration->domains[0].descriptors.size(), 20'000);
  EXPECT_EQ(loaded.warnings.size(), 41);
  EXPECT_THAT(loaded.warnings.back(), HasSubstr("19,960 more"));
}

TEST(RlsOptions, AFlagBeatsTheFile) {
  const ServerSettings file = parse_config(R"([server]
rls_config = "rules"
rls_refusals = "Free"
rls_header_names = ["A", "B", "C"]
rls_near_limit = 50
rls_merge_domains = true)",
                                           "etc/a.toml")
                                  .server;
  const RlsOptions from_file = rls_options_of({}, file).value();
  EXPECT_EQ(from_file.path, "etc/rules");
  EXPECT_TRUE(from_file.merges_domains && from_file.settings.refusals_are_free);
  EXPECT_EQ(from_file.settings.headers.value().reset, "C");
  EXPECT_EQ(from_file.settings.near_limit_percent, 50);

  const RlsOptions from_flags =
      rls_options_of({.rls_config = "x", .rls_refusals = "charged", .rls_header_names = "D, E, F"}, file).value();
  EXPECT_EQ(from_flags.path, "x");
  EXPECT_FALSE(from_flags.settings.refusals_are_free);
  EXPECT_EQ(from_flags.settings.headers.value().remaining, "E");
  EXPECT_FALSE(rls_options_of({.rls_config = "x"}, {}).value().settings.headers);
  EXPECT_FALSE(rls_options_of({}, {}));
}

TEST(RlsOptions, HeaderNamesAreThreeDifferentTokens) {
  for (const char* text : {"", "a,b", "a,b,c,", "a,,c", "a,b,c d", "a,b,c\r\nx:", "a,b,A"}) {
    EXPECT_THROW(parse_rls_header_names(text, "names"), std::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace sluice
