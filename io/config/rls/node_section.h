// Private to this folder. The keys of a file, and what one item of `descriptors` says about itself.
#pragma once

#include "io/config/rls/yaml_section.h"
#include "tables/rls/configuration.h"

namespace sluice {

inline constexpr std::string_view kRlsFileKeys[] = {"domain", "descriptors"};
inline constexpr std::string_view kRlsNodeKeys[] = {
    "key",        "value",           "rate_limit", "descriptors",     "shadow_mode",
    "quota_mode", "share_threshold", "metadata",   "detailed_metric", "value_to_metric"};
inline constexpr std::string_view kRlsLimitKeys[] = {"unit", "requests_per_unit", "unlimited", "name", "replaces"};
inline constexpr std::string_view kRlsReplacedKeys[] = {"name"};

inline constexpr YamlShape kRlsFileShape{"the top of the file", kRlsFileKeys};
inline constexpr YamlShape kRlsNodeShape{"a descriptor", kRlsNodeKeys};
inline constexpr YamlShape kRlsLimitShape{"rate_limit", kRlsLimitKeys};
inline constexpr YamlShape kRlsReplacedShape{"an item of replaces", kRlsReplacedKeys};
inline constexpr YamlShape kRlsShapes[] = {kRlsNodeShape, kRlsLimitShape, kRlsFileShape, kRlsReplacedShape};

// All but its children and its place.
RlsNode read_rls_node(const YamlSection& section, const YamlSource& source, const RlsSettings& settings);

}  // namespace sluice
