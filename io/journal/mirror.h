#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "io/journal/copy.h"
#include "io/journal/mirror_folder.h"
#include "io/journal/options.h"

namespace sluice::journal {

// Keeps a lone node's files in step with a journal's copy, on a thread of its own. Nothing waits for it.
class Mirror {
 public:
  Mirror(const Options& options, const Subject& subject, Copy& copy);
  // Writes what is still missing.
  ~Mirror();

  // What the folder holds, if that is anything that can be read. Call it once, before note_change().
  std::optional<State> read_offer();
  // Where the mirror stood before a lone node changed that offer. Empty if none has.
  [[nodiscard]] std::optional<Position> offer_base() const { return base_; }
  // Any thread may call these two.
  void note_change();
  // Why the files are behind. Empty unless the latest write failed.
  [[nodiscard]] std::string trouble() const;

 private:
  void run();
  void write_step();
  // Opens the files, sets them aside if they hold anything that the copy lacks, and returns what they need.
  Copy::Step reopen();
  State read_files();
  void set_aside(std::string_view reason);

  const std::string cluster_;
  const std::string state_dir_;
  const Subject subject_;
  const MirrorFolder folder_;
  Copy& copy_;

  std::unique_ptr<Files> files_;  // null until they are known to be at `position_`
  Position position_;
  std::optional<Position> base_;
  bool has_set_aside_unreadable_ = false;

  mutable std::mutex mutex_;
  std::condition_variable woken_;
  bool is_behind_ = false;
  bool is_stopping_ = false;
  std::string trouble_;
  std::thread thread_;
};

}  // namespace sluice::journal
