#include "io/journal/mirror_folder.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>
#include <iterator>

#include "io/base/replace_file.h"

namespace sluice::journal {
namespace {

namespace fs = std::filesystem;

void require(bool has_succeeded, const fs::path& path) {
  if (!has_succeeded) throw std::system_error(errno, std::generic_category(), path.string());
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

void MirrorFolder::write_stamp(const Stamp& stamp) const { replace_file(path_of(".mirror"), encode(stamp)); }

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
