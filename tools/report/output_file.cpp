#include "tools/report/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "io/base/text.h"

namespace sluice {

OutputFile::OutputFile(const std::string& path) : name_(path == "-" ? "standard output" : path) {
  if (path == "-") {
    file_ = {stdout, std::fflush};
  } else {
    file_ = {std::fopen(path.c_str(), "wbe"), std::fclose};
  }
  require(file_ != nullptr);
}

void OutputFile::write(std::string_view text) {
  require(std::fwrite(text.data(), 1, text.size(), file_.get()) == text.size());
}

void OutputFile::flush() { require(std::fflush(file_.get()) == 0); }

void OutputFile::require(bool succeeded) const {
  const int error = errno;
  if (!succeeded) throw std::system_error(error, std::generic_category(), "cannot write " + printable(name_));
}

void write_file(const std::string& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.flush();
}

void require_different_files(const std::string& input, const std::string& output) {
  struct stat read = {};
  struct stat written = {};
  if (output == "-" || stat(output.c_str(), &written) != 0 || !S_ISREG(written.st_mode)) return;
  if ((input == "-" ? fstat(STDIN_FILENO, &read) : stat(input.c_str(), &read)) != 0) return;
  if (read.st_dev == written.st_dev && read.st_ino == written.st_ino) {
    throw std::runtime_error("writing " + printable(output) + " would overwrite an input; choose another name");
  }
}

}  // namespace sluice
