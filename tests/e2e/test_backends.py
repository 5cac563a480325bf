"""Where io_uring is forbidden, as it is in a default container."""

import ctypes
import errno

import pytest

from harness import Server, refusal_to_serve
from native import Check, client_of

SECCOMP = ctypes.CDLL("libseccomp.so.2")
SECCOMP.seccomp_init.restype = ctypes.c_void_p
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000


def forbidding_io_uring(error):
    def install_filter():
        rules = ctypes.c_void_p(SECCOMP.seccomp_init(ALLOW))
        for call in (b"io_uring_setup", b"io_uring_enter", b"io_uring_register"):
            number = SECCOMP.seccomp_syscall_resolve_name(call)
            assert SECCOMP.seccomp_rule_add(rules, FAIL_WITH | error, number, 0) == 0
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


def test_uring_fails_and_names_the_likely_cause():
    message = refusal_to_serve("--io", "uring", preexec_fn=forbidding_io_uring(errno.EPERM))
    assert "seccomp" in message and "--io epoll" in message
