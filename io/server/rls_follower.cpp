#include "io/server/rls_follower.h"

#include <exception>

namespace sluice {
namespace {

// An editor may empty a file, write it in pieces, or move it away for a moment. So a change must rest for some looks,
// and for more if a file is gone, since the rest would load without it.
constexpr uint64_t kLooksToRest = 2;
constexpr uint64_t kLooksToRestAfterRemoval = 4;
// File times can be as coarse as two seconds, so a write just after a reading may leave the stamp as it was.
constexpr uint64_t kLooksToReadAgain = 12;

}  // namespace

std::optional<RlsFolder> RlsFollower::take_change(uint64_t now_ms) {
  if (now_ms < next_look_ms_) return std::nullopt;
  next_look_ms_ = now_ms + kLookEveryMs;
  const RlsFolderStamp stamp = stamp_rls_folder(options_.path);
  // A ConfigMap's swap brings a whole set at once, and need not rest.
  const bool is_swapped = stamp.data_inode != stamp_.data_inode && stamp.data_inode != 0 && stamp_.data_inode != 0;
  quiet_looks_ = stamp == stamp_ ? quiet_looks_ + 1 : 0;
  stamp_ = stamp;

  const uint64_t looks_to_rest = stamp.file_count < loaded_file_count_ ? kLooksToRestAfterRemoval : kLooksToRest;
  // A fault such as a lack of descriptors can end with no change to the folder.
  const bool is_retry = was_unreadable_ && quiet_looks_ > looks_to_rest;
  if (!is_swapped && !is_retry && quiet_looks_ != looks_to_rest && quiet_looks_ != kLooksToReadAgain) {
    return std::nullopt;
  }
  RlsFolder folder = read_rls_folder(options_.path);
  was_unreadable_ = !folder.fault.empty();
  if (folder.stamp != stamp || folder.digest() == judged_digest_) return std::nullopt;
  return folder;
}

RlsFolder RlsFollower::read() {
  RlsFolder folder = read_rls_folder(options_.path);
  stamp_ = folder.stamp;
  quiet_looks_ = 0;
  return folder;
}

std::vector<std::string> RlsFollower::load(const RlsFolder& folder, const Apply& apply) {
  LoadedRls loaded;
  try {
    loaded = parse_rls_folder(folder, options_);
  } catch (const std::exception& error) {
    judged_digest_ = folder.digest();
    ++error_count_;
    error_ = error.what();
    throw;
  }
  // If this throws, the fault is not the folder's, which is then still to be loaded.
  apply(std::move(loaded.configuration));
  judged_digest_ = folder.digest();
  loaded_file_count_ = folder.stamp.file_count;
  ++load_count_;
  error_.clear();
  return std::move(loaded.warnings);
}

}  // namespace sluice
