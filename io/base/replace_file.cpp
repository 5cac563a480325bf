#include "io/base/replace_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "io/base/descriptor.h"

namespace sluice {

void replace_file(const std::filesystem::path& path, std::string_view bytes) {
  const std::string draft = path.string() + ".new";
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR),
                        draft.c_str());
  errno = ENOSPC;  // a short write sets none
  if (write(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes) || fsync(file.get()) != 0) {
    throw std::system_error(errno, std::generic_category(), draft);
  }
  std::filesystem::rename(draft, path);
  flush_folder(path.parent_path());
}

void flush_folder(const std::filesystem::path& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), path.c_str());
  if (fsync(folder.get()) != 0) throw std::system_error(errno, std::generic_category(), path.string());
}

}  // namespace sluice
