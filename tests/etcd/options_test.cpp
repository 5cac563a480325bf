#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "io/server/cluster_options.h"

namespace sluice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal_of(const ServerSettings& flags, const ServerSettings& file = {.etcd = {"localhost"}}) {
  try {
    cluster_options_of(flags, file);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

TEST(ClusterOptions, HaveDefaultsAndAFlagBeatsTheFile) {
  EXPECT_FALSE(cluster_options_of({}, {}));
  const ClusterOptions plain = cluster_options_of({.etcd = {"a:1"}}, {}).value();
  EXPECT_EQ(plain.name, "sluice");
  EXPECT_EQ(plain.advertised_address(Listeners::address_for(plain.peer_port)), "127.0.0.1:7430");

  const ClusterOptions both =
      cluster_options_of({.etcd = {"a:1"}, .cluster = "Eu-1"}, {.etcd = {"b:2"}, .cluster = "us", .peer_port = "0"})
          .value();
  EXPECT_THAT(both.etcd.urls, ElementsAre("http://a:1"));
  EXPECT_EQ(both.name, "Eu-1");
  EXPECT_EQ(both.peer_port.port, "0");
  EXPECT_THAT(refusal_of({.cluster = "a"}, {}), HasSubstr("--cluster is for a node of a cluster"));
  EXPECT_THAT(refusal_of({}, {.peer_port = "1"}), HasSubstr("--peer-port, which [server] sets,"));
}

TEST(ClusterOptions, TakeUrlsAsPeopleTypeThem) {
  EXPECT_THAT(
      cluster_options_of({.etcd = {"HTTP://Etcd-0:1/, 10.0.0.2:2 ,[::1],", "https://b", "etcd-0:1"}}, {})->etcd.urls,
      ElementsAre("http://etcd-0:1", "http://10.0.0.2:2", "http://[::1]:2379", "https://b:2379"));
  for (const auto& [url, words] : {std::pair{"", "needs a URL"},
                                   {"grpc://a:1", "neither http nor https"},
                                   {"http://a:1/v3", "has a path"},
                                   {"http://", "names no host"},
                                   {"2379", "names no host"},
                                   {"a:70000", "needs a port"},
                                   {"a:1 b:2", "needs commas"},
                                   {"::1", "brackets"},
                                   {"a\r\nb:1", "a\\r\\nb"},
                                   {"http://root:secret@a", "no user or password"}}) {
    EXPECT_THAT(refusal_of({.etcd = {url}}), HasSubstr(words)) << url;
  }
  EXPECT_THAT(refusal_of({.etcd = {"http://a"}, .etcd_ca_file = "ca"}), HasSubstr("write https://"));
  EXPECT_THAT(refusal_of({.etcd = {"a"}, .etcd_ca_file = "/absent"}), HasSubstr("cannot read --etcd-ca-file"));
}

TEST(ClusterOptions, RefuseBadNamesPortsAndAddresses) {
  for (const std::string& name : {std::string(), std::string("a/b"), std::string(64, 'a')}) {
    EXPECT_THAT(refusal_of({.cluster = name}), HasSubstr("--cluster takes"));
  }
  for (const char* port : {"off", "unix:/a", "65536"}) {
    EXPECT_THAT(refusal_of({.peer_port = port}), HasSubstr("--peer-port takes a number"));
  }
  for (const char* address : {"0.0.0.0", "::", "127.0.0.1:0", "127.0.0.1:x", "unix:a", "http://a", "7430", ":7430"}) {
    EXPECT_THAT(refusal_of({.advertise = address}), testing::StartsWith("--advertise")) << address;
  }
}

TEST(ClusterOptions, AdvertiseInNumbersWithTheBoundPortByDefault) {
  const Address bound = resolve_address("0.0.0.0:99");
  for (const auto& [given, advertised] : {std::pair{"localhost", "127.0.0.1:99"},
                                          {"10.0.0.1:5", "10.0.0.1:5"},
                                          {"fd00::1", "[fd00::1]:99"},
                                          {"[fd00::1]", "[fd00::1]:99"},
                                          {"[fd00::1]:5", "[fd00::1]:5"}}) {
    EXPECT_EQ(ClusterOptions{.advertise = given}.advertised_address(bound), advertised);
  }
}

TEST(ClusterOptions, NeedATokenAndAnAddressBeyondLoopback) {
  const std::string path = testing::TempDir() + "sluice-peer-token-" + std::to_string(getpid());
  std::ofstream(path) << "0123456789abcdef\n";
  EXPECT_THAT(refusal_of({.bind = "10.0.0.1"}), HasSubstr("--peer-token-file"));
  EXPECT_THAT(refusal_of({.advertise = "10.0.0.1"}), HasSubstr("--peer-token-file"));
  EXPECT_THAT(refusal_of({.bind = "0.0.0.0", .advertise = "127.0.0.1"}), HasSubstr("--peer-token-file"));
  EXPECT_THAT(refusal_of({.bind = "::", .peer_token_file = path}), HasSubstr("--advertise"));
  EXPECT_EQ(cluster_options_of({.bind = "0.0.0.0", .etcd = {"a"}, .advertise = "10.0.0.1", .peer_token_file = path}, {})
                ->token,
            "0123456789abcdef");
  unlink(path.c_str());
  EXPECT_THAT(refusal_of({.peer_token_file = path}), HasSubstr("--peer-token-file: cannot read"));
}

}  // namespace
}  // namespace sluice
