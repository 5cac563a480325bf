#include "io/base/cgroup.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <vector>

namespace sluice {
namespace {

constexpr const char* kMountPoint = "/sys/fs/cgroup";
constexpr const char* kVersion2 = "";  // it has one hierarchy for all controllers, which /proc lists without a name

// This process's group, such as "/system.slice/sluice.service". A line of the file is "ID:CONTROLLER,CONTROLLER:GROUP".
std::string own_group(const std::string& controller) {
  std::ifstream memberships("/proc/self/cgroup");
  std::string id, controllers, group;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    if (("," + controllers + ",").find("," + controller + ",") != std::string::npos) return group == "/" ? "" : group;
  }
  return {};
}

// The folders of this process's group and of those that enclose it.
std::vector<std::string> group_folders(const std::string& controller) {
  const std::string top = controller.empty() ? kMountPoint : kMountPoint + ("/" + controller);
  std::string group = own_group(controller);
  // A container can be told its group's whole name, such as /docker/ID/app, while only the part from /docker/ID down is
  // mounted. So leading names are dropped until the folder exists.
  while (!group.empty() && access((top + group).c_str(), F_OK) != 0) group.erase(0, group.find('/', 1));
  std::vector<std::string> folders{top + group};
  for (size_t slash = 0; (slash = group.rfind('/')) != std::string::npos;) folders.push_back(top + group.erase(slash));
  return folders;
}

// Empty for "max" and -1, which is how the two versions say that there is no limit.
std::optional<uint64_t> next_number(std::istream& file) {
  int64_t number = 0;
  return file >> number && number >= 0 ? std::optional<uint64_t>(number) : std::nullopt;
}

std::optional<uint64_t> number_in(const std::string& path) {
  std::ifstream file(path);
  return next_number(file);
}

std::optional<uint64_t> memory_statistic(const std::string& folder, const std::string& name) {
  std::ifstream file(folder + "/memory.stat");
  for (std::string word; file >> word && word != name;) continue;
  return next_number(file);
}

}  // namespace

uint64_t cgroup_cpu_count() {
  uint64_t count = UINT64_MAX;
  const auto apply = [&](std::optional<uint64_t> quota_us, std::optional<uint64_t> period_us) {
    if (quota_us > 0U && period_us > 0U) count = std::min(count, (*quota_us + *period_us - 1) / *period_us);
  };
  for (const std::string& folder : group_folders(kVersion2)) {
    std::ifstream file(folder + "/cpu.max");
    const std::optional<uint64_t> quota_us = next_number(file);
    apply(quota_us, next_number(file));
  }
  for (const std::string& folder : group_folders("cpu")) {
    apply(number_in(folder + "/cpu.cfs_quota_us"), number_in(folder + "/cpu.cfs_period_us"));
  }
  return count;
}

CgroupMemory cgroup_memory() {
  CgroupMemory least;
  const auto apply = [&](const std::string& folder, std::optional<uint64_t> limit_bytes, const std::string& used_name) {
    if (!limit_bytes) return;
    const uint64_t free_bytes = *limit_bytes - std::min(*limit_bytes, memory_statistic(folder, used_name).value_or(0));
    if (free_bytes < least.free_bytes) least = {free_bytes, folder};
  };
  for (const std::string& folder : group_folders(kVersion2)) apply(folder, number_in(folder + "/memory.max"), "anon");
  for (const std::string& folder : group_folders("memory")) {
    apply(folder, number_in(folder + "/memory.limit_in_bytes"), "total_rss");
    // This one covers the enclosing groups that a container cannot see.
    apply(folder, memory_statistic(folder, "hierarchical_memory_limit"), "total_rss");
  }
  return least;
}

}  // namespace sluice
