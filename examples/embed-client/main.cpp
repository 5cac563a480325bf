// Asks running servers whether a VM may be updated: embed_client [HOST:PORT...]
#include <sluice/client.h>

#include <iostream>

int main(int argc, char** argv) {
  sluice::ClientOptions options;
  if (argc > 1) options.servers.assign(argv + 1, argv + argc);
  sluice::Client client(options);

  const sluice::Answer answer = client.decide({.policy = "UpdateVM", .subscription = "acme", .resource = "rg-1/vm-1"});
  if (answer.fault != sluice::Fault::none) {
    std::cerr << describe(answer.fault) << '\n';
    return 2;
  }
  std::cout << name_of(answer.verdict) << ", " << answer.resource.remaining << " left\n";
  return answer.admitted() ? 0 : 1;
}
