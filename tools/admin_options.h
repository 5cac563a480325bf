#pragma once

#include <string>
#include <vector>

#include "io/admin/admin_access.h"
#include "io/admin/admin_client.h"
#include "tools/command.h"

namespace sluice {

// The options of every subcommand that talks to an admin port.
struct AdminOptions {
  std::string address = "127.0.0.1:9429";
  std::string token_file;

  Argument token_argument() {
    return {"--token-file", &token_file, "File with the admin port's token, if the server asks for one", "FILE"};
  }

  void add_to(std::vector<Argument>& arguments) {
    arguments.push_back({"--admin", &address, "The server's admin port, or unix:PATH", "HOST:PORT"});
    arguments.push_back(token_argument());
  }

  [[nodiscard]] AdminClient client() const { return {address, token_file.empty() ? "" : read_token_file(token_file)}; }
};

}  // namespace sluice
