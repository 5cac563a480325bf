#pragma once

#include "io/state/bucket_store.h"
#include "io/state/state_folder.h"
#include "io/state/table_file.h"

namespace sluice {

inline constexpr const char* kTableFileName = "buckets.table";
inline constexpr const char* kHistoryFileName = "buckets.limits";
// To change both files at once, each is written under these names, the history last, and only then are they renamed.
inline constexpr const char* kNextTableFileName = "buckets.table.next";
inline constexpr const char* kNextHistoryFileName = "buckets.limits.next";
// While this empty file exists the other two need not agree, and a start discards them.
inline constexpr const char* kStartingOverFileName = "buckets.starting-over";
inline constexpr const char* kKeptCopyStem = ".before-cluster-";

// A store whose tables are a mapped file.
class MappedStore : public BucketStore {
 public:
  // The whole table file. Only renumber() moves it.
  [[nodiscard]] virtual std::span<const std::byte> table_file_bytes() const = 0;
  // As keep_copy(), into any folder.
  virtual void keep_copy_in(const StateFolder& folder, const std::string& suffix) = 0;
};

enum class OnDamage : uint8_t { set_aside, throw_damaged_state };

// The store behind --state; see docs/state.md.
std::unique_ptr<MappedStore> open_file_store(const StoreOptions& options, TableShape shape,
                                             std::shared_ptr<const StateFolder> folder,
                                             OnDamage on_damage = OnDamage::set_aside);

// Renames the next files, or removes the next table if the next history was never written.
void finish_replacing_both(const StateFolder& folder);

}  // namespace sluice
