"""A datagram that is sent again is not charged again."""

import json
import random
import select
import socket
import threading

import pytest

from harness import run
from native import HEADER, connect, frame, limited_to, read_answer, remaining


class Relay:
    """Stands between clients and the server. In each direction it drops, repeats and delays 30% of the datagrams."""

    def __init__(self, server):
        self.server = server
        self.front = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.front.bind(("127.0.0.1", 0))
        self.address = "%s:%d" % self.front.getsockname()
        self.backs = {}  # by client, so that the server tells them apart
        self.held = []
        self.random = random.Random(1)
        self.is_open = True
        self.thread = threading.Thread(target=self.run)
        self.thread.start()

    def run(self):
        while self.is_open:
            ready, _, _ = select.select([self.front, *self.backs.values()], [], [], 0.005)
            overtaken, self.held = self.held, []
            for source in ready:
                self.take(source)
            for sender, data, destination in overtaken:
                sender.sendto(data, destination)

    def take(self, source):
        data, peer = source.recvfrom(65536)
        if source is self.front:
            if peer not in self.backs:
                self.backs[peer] = connect(self.server, "native", socket.SOCK_DGRAM)
            sender, destination = self.backs[peer], self.backs[peer].getpeername()
        else:
            sender, destination = self.front, next(client for client, back in self.backs.items() if back is source)
        if self.random.random() < 0.3:
            return
        for _ in range(1 + (self.random.random() < 0.3)):
            if self.random.random() < 0.3:
                self.held.append((sender, data, destination))
            else:
                sender.sendto(data, destination)

    def close(self):
        self.is_open = False
        self.thread.join()
        for each in (self.front, *self.backs.values()):
            each.close()


@pytest.fixture
def relay(serve):
    relay = Relay(serve(config=limited_to(1000) + "[policy.wide]\nresource = { refill = 99999, capacity = 99999 }\n"))
    yield relay
    relay.close()


def test_the_same_datagram_is_charged_once_for_each_sender(serve):
    server = serve(config=limited_to(10))
    with connect(server, "native", socket.SOCK_DGRAM) as one, connect(server, "native", socket.SOCK_DGRAM) as other:
        def left_after(client, datagram, times=1):
            for _ in range(times):
                client.send(datagram)
            reply, = {client.recv(65536) for _ in range(times)}
            return read_answer(reply, HEADER.size).subscription_remaining

        assert left_after(one, frame(7, "s", cost=3), times=3) == 7
        assert left_after(other, frame(7, "s", cost=3)) == 4
        assert left_after(one, frame(7, "s", cost=3)) == 7
        assert left_after(one, frame(7, "s", cost=1)) == 3  # an id that is used again does not get a stale answer
    assert server.stats()["resent_datagrams"] == 3


def test_check_is_charged_once_over_a_bad_network(relay):
    for number in range(1, 16):
        done = run("check", "p", "s", "--server", relay.address, "--transport", "udp", "--timeout", 60, "--json")
        assert json.loads(done.stdout)["subscription_remaining"] == 1000 - number, done.stderr
    assert remaining(relay.server) == 985
    assert relay.server.stats()["resent_datagrams"] > 0


def test_load_is_charged_once_over_a_bad_network(relay):
    done = run("load", "--server", relay.address, "--transport", "udp", "--policy", "wide", "--keys", 100, "--batch", 5,
               "--depth", 32, "--decisions", 1000, "--json")
    report = json.loads(done.stdout)
    stats = relay.server.stats()
    assert report["admitted"] <= stats["admitted"] <= report["admitted"] + report["lost"] == 1000
    assert report["admitted"] > 500 and stats["resent_datagrams"] > 0


@pytest.mark.parametrize("choice, status", [("admit", 0), ("fail", 2)])
def test_the_caller_chooses_what_silence_means(choice, status):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        silent.settimeout(5)
        done = run("check", "p", "s", "--server", "%s:%d" % silent.getsockname(), "--transport", "udp", "--timeout", 1,
                   "--on-silence", choice)
        assert done.returncode == status
        assert silent.recv(65536) == silent.recv(65536)
