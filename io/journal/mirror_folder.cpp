#include "io/journal/mirror_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>
#include <iterator>

#include "io/base/descriptor.h"

namespace sluice::journal {
namespace {

namespace fs = std::filesystem;

void require(bool has_succeeded, const fs::path& path) {
  if (!has_succeeded) throw std::system_error(errno, std::generic_category(), path.string());
}

void flush_folder(const fs::path& path) {
  require(fsync(Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), path.c_str()).get()) == 0, path);
}

}  // namespace

bool MirrorFolder::has_database() const { return fs::exists(path_of(".db")); }

std::optional<Stamp> MirrorFolder::read_stamp() const {
  std::ifstream file(path_of(".mirror"), std::ios::binary);
  try {
    return decode_stamp(std::string(std::istreambuf_iterator<char>(file), {}));
  } catch (const Unreadable&) {
    return std::nullopt;
  }
}

void MirrorFolder::write_stamp(const Stamp& stamp) const {
  const fs::path draft = path_of(".mirror.new");
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR),
                        draft.c_str());
  const std::string bytes = encode(stamp);
  errno = ENOSPC;  // a short write sets none
  require(write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes) && fsync(file.get()) == 0, draft);
  fs::rename(draft, path_of(".mirror"));
  flush_folder(folder_);
}

std::string MirrorFolder::set_aside() const {
  fs::path aside;
  for (int number = 1; aside.empty() || fs::exists(aside); ++number)
    aside = folder_ / fmt::format("set-aside-{}-{}", name_, number);
  require(mkdir(aside.c_str(), S_IRWXU) == 0, aside);
  for (const char* suffix : {".db", ".db-wal", ".db-shm", ".db-journal", ".receipt", ".mirror"}) {
    const fs::path file = path_of(suffix);
    require(rename(file.c_str(), (aside / file.filename()).c_str()) == 0 || errno == ENOENT, file);
  }
  flush_folder(aside);
  flush_folder(folder_);
  return aside.string();
}

}  // namespace sluice::journal
