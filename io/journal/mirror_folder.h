#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/journal/format.h"

namespace sluice::journal {

// One journal's share of a state folder: NAME.db with its companions, and the stamp in NAME.mirror. A failure throws.
class MirrorFolder {
 public:
  MirrorFolder(const std::string& state_dir, std::string name) : folder_(state_dir), name_(std::move(name)) {}

  [[nodiscard]] bool has_database() const;
  // Empty if there is none, or if it is damaged.
  [[nodiscard]] std::optional<Stamp> read_stamp() const;
  // It is on the disk by the time this returns.
  void write_stamp(const Stamp& stamp) const;
  // Moves the files to a new folder within this one, and returns its path.
  [[nodiscard]] std::string set_aside() const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const char* suffix) const { return folder_ / (name_ + suffix); }

  std::filesystem::path folder_;
  std::string name_;
};

}  // namespace sluice::journal
