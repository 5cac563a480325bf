// The input is rate-limit YAML, in which a form feed starts another file. It is refused by file and line, or each of
// its descriptors can be reached in the rules that are made from it.
#include <cassert>
#include <cstdint>

#include "io/config/rls/reader.h"
#include "tables/rls/rule_tree.h"

namespace sluice {
namespace {

void reach_all(const RlsRuleTree& tree, const RlsRoot& root, std::span<const RlsNode> nodes,
               std::vector<RlsEntry>& path) {
  for (const RlsNode& node : nodes) {
    assert(!node.key.empty());
    path.push_back({node.key, node.value});
    const RlsMatch match = tree.match(root, path);
    assert(match.depth == path.size());
    // A pattern may take the place of a descriptor that has no value.
    const bool is_reached = match.path[match.depth - 1]->node == &node;
    assert(is_reached || node.value.empty());
    if (is_reached) reach_all(tree, root, node.children, path);
    path.pop_back();
  }
}

}  // namespace
}  // namespace sluice

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sluice;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  RlsFolder folder;
  for (size_t start = 0, end = 0; start <= size; start = end + 1) {
    end = std::min(text.find('\f', start), size);
    folder.files.push_back({"file", std::string(text.substr(start, end - start))});
  }
  try {
    const LoadedRls loaded =
        parse_rls_folder(folder, {.merges_domains = size % 2 == 0, .settings = {.refusals_are_free = true}});
    const RlsRuleTree tree(loaded.configuration, PolicyTable(LimitHistory(1)));
    for (const RlsDomain& domain : loaded.configuration->domains) {
      std::vector<RlsEntry> path;
      reach_all(tree, *tree.find(domain.name), domain.descriptors, path);
    }
  } catch (const std::runtime_error& error) {
    assert(std::string_view(error.what()).starts_with("file:"));
  }
  return 0;
}
