#pragma once

#include <span>
#include <string>
#include <string_view>

namespace sluice {

// The one among `words` that `word` is probably a misspelling of, as `; did you mean "..."?`; or else an empty text.
std::string suggestion_for(std::string_view word, std::span<const std::string_view> words);

}  // namespace sluice
