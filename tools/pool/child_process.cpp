#include "tools/pool/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "io/base/text.h"

namespace sluice::pools {

std::string find_program(const std::string& name) {
  const auto can_run = [](const std::string& path) {
    return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path);
  };
  if (name.find('/') != std::string::npos) {
    if (can_run(name)) return name;
    if (std::error_code ignored; std::filesystem::is_regular_file(name, ignored)) {
      throw std::runtime_error("cannot run " + in_quotes(name) + ": the file is not executable; try chmod +x");
    }
  } else if (const char* search_path = std::getenv("PATH")) {
    std::istringstream folders(search_path);
    for (std::string path; std::getline(folders, path, ':');) {
      if (!path.empty() && can_run(path.append("/").append(name))) return path;
    }
  }
  throw std::runtime_error("cannot run " + in_quotes(name) +
                           ": --exec takes one executable file, by its path (./NAME) or on the PATH, and no arguments");
}

ChildProcess::ChildProcess(const std::string& path, std::string_view input) {
  // A file, unlike a pipe, takes the whole input whether or not the program reads it.
  const Descriptor input_file(memfd_create("order", MFD_CLOEXEC), "memfd_create");
  if (pwrite(input_file.get(), input.data(), input.size(), 0) != static_cast<ssize_t>(input.size())) {
    throw std::system_error(errno, std::generic_category(), "cannot hold the order");
  }
  std::array<Descriptor, 2> write_ends;
  for (size_t at = 0; at < pipes_.size(); ++at) {
    int ends[2] = {-1, -1};
    const bool made = pipe2(ends, O_CLOEXEC) == 0;
    pipes_[at] = Descriptor(made ? ends[0] : -1, "pipe2");
    write_ends[at] = Descriptor(ends[1], "pipe2");
  }

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input_file.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, write_ends[0].get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, write_ends[1].get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  char* const arguments[] = {const_cast<char*>(path.c_str()), nullptr};
  const int error = posix_spawn(&pid_, path.c_str(), &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + path);
}

ChildProcess::~ChildProcess() {
  if (status_) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);  // it may have left its group
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::optional<int> ChildProcess::wait(std::chrono::milliseconds timeout) {
  // End of file on the pipes cannot tell us that the program has ended, because a machine that it started may hold them
  // open. So we poll waitpid, and do so more often once both pipes are closed.
  const bool has_closed_both = pipes_[0].get() < 0 && pipes_[1].get() < 0;
  read_outputs(has_closed_both ? timeout / 10 : timeout);
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = status;
    read_outputs({});
  }
  return status_;
}

void ChildProcess::read_outputs(std::chrono::milliseconds timeout) {
  pollfd watched[] = {{pipes_[0].get(), POLLIN, 0}, {pipes_[1].get(), POLLIN, 0}};
  if (poll(watched, 2, static_cast<int>(timeout.count())) <= 0) return;
  for (size_t at = 0; at < pipes_.size(); ++at) {
    if (watched[at].revents == 0) continue;
    std::array<char, kKeptBytes> chunk;  // a pipe's default capacity, so one read empties it
    const ssize_t size = read(pipes_[at].get(), chunk.data(), chunk.size());
    if (size == 0) pipes_[at] = {};
    if (size > 0) texts_[at].append(chunk.data(), size);
    if (texts_[at].size() > kKeptBytes) texts_[at].erase(0, texts_[at].size() - kKeptBytes);
  }
}

}  // namespace sluice::pools
