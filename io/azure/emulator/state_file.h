#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/azure/emulator/cloud.h"
#include "io/database/database_file.h"

namespace sluice::emulator {

// The cloud's resources, operations and clock, in the SQLite file emulator.db.
class StateFile {
 public:
  // Reads the file, if there is one, into an empty cloud. Throws, naming the file and the cause, if it is damaged or of
  // a newer version, and then leaves it as it is.
  StateFile(const std::string& folder, Cloud& cloud);

  // Writes what the cloud lists as changed, in one transaction, which is on the disk when this returns. Throws
  // DatabaseError.
  void save();

 private:
  void read(const Database& database);
  void write(const Database& database);

  Cloud& cloud_;
  DatabaseFile file_;
  std::optional<Database> database_;  // open from the first write on
  uint64_t commit_count_ = 0;
};

}  // namespace sluice::emulator
