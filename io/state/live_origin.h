#pragma once

#include <cstdint>
#include <memory>

#include "io/state/state_folder.h"
#include "io/state/table_file.h"

namespace sluice {

// The file that ties a --live-state folder to the --state folder that it is copied to.
//
// Clocks cannot tell which of the two is to be used, since a restored backup is older and must still win. So the copy's
// stamps carry a random mark in the place of a boot id, which any other server that opens the folder replaces.
class LiveOrigin {
 public:
  static constexpr const char* kFileName = "buckets.origin";

  // Throws if the folder has buckets and no such file, since it is then somebody's --state folder.
  explicit LiveOrigin(const StateFolder& live);

  // Whether `state`, whose table has this stamp, is as the live folder's last server left it.
  [[nodiscard]] bool is_copied_to(const StateFolder& state, const Stamp& stamp) const;
  [[nodiscard]] bool is_tied() const { return record().mark != 0; }
  // Chooses a new mark. The tie holds once the state folder has a stamp with it.
  void tie_to(const StateFolder& state);
  void untie() { record().mark = 0; }

  [[nodiscard]] uint64_t mark() const { return record().mark; }
  // Of the last stamp that reached the disk. A folder with an earlier one has been restored.
  [[nodiscard]] uint64_t sequence() const { return record().sequence; }
  void note_sequence(uint64_t sequence) { record().sequence = sequence; }

 private:
  struct Record {
    uint64_t mark;
    uint64_t sequence;
    StateFolder::Identity state;
  };

  [[nodiscard]] Record& record() const { return *reinterpret_cast<Record*>(file_->bytes().data()); }

  std::unique_ptr<MappedFile> file_;
};

}  // namespace sluice
