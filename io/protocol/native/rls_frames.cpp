#include "io/protocol/native/rls_frames.h"

#include <type_traits>

#include "io/base/append.h"

namespace sluice::wire {
namespace {

using Numbers = RlsExplanation::Numbers;
static_assert(sizeof(Numbers) == 20 && std::has_unique_object_representations_v<Numbers>);

constexpr std::string_view kCutMark = "...";
constexpr size_t kMaxTextBytes = kCutMark.size() << 8;  // so halving it ends at the mark alone

constexpr size_t share_of_frame(size_t count) { return (kMaxFrameBytes - kHeaderBytes - sizeof(uint8_t)) / count; }

constexpr size_t kMaxTextCount = 3 + 2 * kMaxRlsDepth + RlsExplanation::kMaxChoices;
static_assert(sizeof(Numbers) + kMaxTextCount * text_bytes(kCutMark) <= share_of_frame(kMaxRlsDescriptors));

// In the order in which they follow the numbers.
void for_each_text(auto& explanation, auto visit) {
  visit(explanation.limit_name);
  visit(explanation.place);
  visit(explanation.near_miss);
  for (auto& node : std::span(explanation.path_room).first(explanation.numbers.path_size)) {
    visit(node.key);
    visit(node.value);
  }
  for (auto& choice : std::span(explanation.choice_room).first(explanation.numbers.choice_count)) visit(choice);
}

size_t explanation_bytes(const RlsExplanation& explanation, size_t max_text_bytes) {
  size_t bytes = sizeof(Numbers);
  for_each_text(explanation, [&](std::string_view text) { bytes += text_bytes(text.substr(0, max_text_bytes)); });
  return bytes;
}

bool is_sound(const Numbers& numbers, size_t count) {
  return numbers.reason <= RlsReason::exempt && numbers.unit <= RlsUnit::week && numbers.replaced_by < count &&
         numbers.path_size <= kMaxRlsDepth && numbers.choice_count <= RlsExplanation::kMaxChoices;
}

}  // namespace

void append_explanation(Buffer& out, const RlsExplanation& explanation, size_t count) {
  size_t max_text_bytes = kMaxTextBytes;
  while (explanation_bytes(explanation, max_text_bytes) > share_of_frame(count)) max_text_bytes /= 2;
  char* at = put(out.extend(explanation_bytes(explanation, max_text_bytes)), explanation.numbers);
  for_each_text(explanation, [&](std::string_view text) {
    at = put_text(at, text.substr(0, max_text_bytes));
    if (text.size() > max_text_bytes) detail::put(at - kCutMark.size(), kCutMark);
  });
}

std::optional<RlsExplainedBody> read_rls_explained(std::string_view body, size_t count) {
  if (count > kMaxRlsDescriptors) return std::nullopt;
  Reader reader(body);
  RlsExplainedBody read{reader.get<uint8_t>(), std::vector<RlsExplanation>(count)};
  for (RlsExplanation& explanation : read.explanations) {
    explanation.numbers = reader.get<Numbers>();
    if (!is_sound(explanation.numbers, count)) return std::nullopt;
    for_each_text(explanation, [&](std::string_view& text) { text = reader.text(); });
  }
  return reader.finished() ? std::optional(std::move(read)) : std::nullopt;
}

}  // namespace sluice::wire
