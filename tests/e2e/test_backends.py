"""Where io_uring is forbidden, as it is in a default container."""

import ctypes
import errno
import os
import struct
from pathlib import Path

import pytest

from harness import Server, refusal_to_serve
from native import Check, client_of

SECCOMP = ctypes.CDLL("libseccomp.so.2")
SECCOMP.seccomp_init.restype = ctypes.c_void_p
ALLOW, FAIL_WITH, KILL = 0x7FFF0000, 0x00050000, 0x80000000
GREATER = 6


def forbidding_io_uring(error=0, action=FAIL_WITH):
    def install_filter():
        rules = ctypes.c_void_p(SECCOMP.seccomp_init(ALLOW))
        for call in (b"io_uring_setup", b"io_uring_enter", b"io_uring_register"):
            number = SECCOMP.seccomp_syscall_resolve_name(call)
            assert SECCOMP.seccomp_rule_add(rules, ctypes.c_uint32(action | error), number, 0) == 0
        assert SECCOMP.seccomp_load(rules) == 0

    return install_filter


@pytest.fixture
def refusing_later_rings():
    """Not every kernel holds rings to `ulimit -l`. So a filter fails those whose descriptors come after the second."""
    server = Server("--shards", 8)
    try:
        rings = sorted(int(link.name) for link in Path(f"/proc/{server.process.pid}/fd").iterdir()
                       if "io_uring" in os.path.realpath(link))
    finally:
        server.stop()

    def install_filter():
        rules = ctypes.c_void_p(SECCOMP.seccomp_init(ALLOW))
        number = SECCOMP.seccomp_syscall_resolve_name(b"io_uring_register")
        first_argument_is_greater = struct.pack("IIQQ", 0, GREATER, rings[1], 0)
        assert SECCOMP.seccomp_rule_add_array(rules, FAIL_WITH | errno.ENOMEM, number, 1,
                                              first_argument_is_greater) == 0
        assert SECCOMP.seccomp_load(rules) == 0

    return install_filter


def test_the_chosen_back_end_is_reported(serve, io):
    server = serve()
    assert server.stats()["io"] == io
    assert io in server.banner.splitlines()[0]


@pytest.mark.parametrize("error", [errno.EPERM, errno.ENOSYS])
def test_auto_falls_back_to_epoll_and_says_why(error):
    server = Server(io="auto", preexec_fn=forbidding_io_uring(error))
    try:
        assert server.stats()["io"] == "epoll"
        assert "seccomp" in server.log() and "using epoll" in server.log()
        for transport, left in ("udp", 11), ("tcp", 10):
            assert client_of(server, transport).decide(Check("UpdateVM", "s", "vm"))[0].resource_remaining == left
    finally:
        server.stop()


def test_epoll_never_tries_io_uring():
    server = Server(io="epoll", preexec_fn=forbidding_io_uring(action=KILL))
    try:
        for transport in "udp", "tcp":
            assert client_of(server, transport).decide(Check("UpdateVM", "s", "vm"))[0].verdict == "admitted"
        assert server.stats()["admitted"] == 2
    finally:
        server.stop()
    with pytest.raises(AssertionError, match="did not start"):
        Server(io="auto", preexec_fn=forbidding_io_uring(action=KILL))


def test_uring_fails_and_names_the_likely_cause():
    message = refusal_to_serve("--io", "uring", preexec_fn=forbidding_io_uring(errno.EPERM))
    assert "seccomp" in message and "--io epoll" in message


def test_auto_falls_back_to_epoll_when_only_some_shards_get_a_ring(refusing_later_rings):
    server = Server("--shards", 8, io="auto", preexec_fn=refusing_later_rings)
    try:
        assert server.stats()["io"] == "epoll" and "epoll" in server.banner.splitlines()[0]
        assert "ulimit -l" in server.log() and server.log().count("using epoll") == 1
        for number in range(40):  # enough to reach every worker
            assert client_of(server).decide(Check("UpdateVM", "s", f"vm-{number}"))[0].verdict == "admitted"
    finally:
        server.stop()


def test_uring_names_locked_memory_when_only_some_shards_get_a_ring(refusing_later_rings):
    message = refusal_to_serve("--io", "uring", "--shards", 8, preexec_fn=refusing_later_rings)
    assert "ulimit -l" in message and "--io epoll" in message
