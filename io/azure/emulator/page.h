#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "io/azure/emulator/call.h"

namespace sluice::emulator {

// One page of a list. Its nextLink names the last item's key, so a change to the list between pages makes it neither
// skip nor repeat the other items.
class Page {
 public:
  // Honours `$top` below `most_items`. Throws ArmError for a bad `$top` or `$skiptoken`, and for any `$filter` unless
  // the caller applies it.
  Page(const Call& call, size_t most_items, bool applies_filter = false);

  // The key of the last item of the page before; empty on the first page. Offer the items after it, in order.
  [[nodiscard]] const std::string& after() const { return after_; }
  // The same for keys that are numbers; 0 on the first page.
  [[nodiscard]] uint64_t after_number() const;
  // Returns false, and leaves the item for the next page, if this one is full.
  bool add(std::string_view key, std::string_view item_json);

  [[nodiscard]] https::Response response() const;

 private:
  const Call& call_;
  size_t room_;
  std::string after_;
  std::string last_key_;
  std::string items_;
  bool has_more_ = false;
};

}  // namespace sluice::emulator
