#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace sluice {

// A file that a command writes, or standard output for "-". Every failure, a full disk included, is a
// std::runtime_error that names the file.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);

  void write(std::string_view text);
  // Call this after the last write. Writes are buffered, so a failure may show only here.
  void flush();

 private:
  void require(bool succeeded) const;

  std::string name_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, nullptr};
};

void write_file(const std::string& path, std::string_view text);

// Throws std::runtime_error if writing `output` would destroy `input`.
void require_different_files(const std::string& input, const std::string& output);

}  // namespace sluice
