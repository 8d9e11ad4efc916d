"""The keys file, the commands that hints give, and whose message a frame is."""

import os
import shlex
import stat
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import zmq
from helpers import COMMAND, wait_for

from pgrobot.bridge.link.accounts import Senders
from pgrobot.bridge.link.keys import KEYS_FILE, Keys
from pgrobot.bridge.link.sockets import bind, bound_address, connect, server
from pgrobot.errors import UserError


@pytest.mark.parametrize("name", [KEYS_FILE, f".{KEYS_FILE}.part"])
def test_keys_are_private_and_never_written_through_a_link(tmp_path, name):
    other = tmp_path / "other"
    other.write_text("kept")
    (tmp_path / name).symlink_to(other)
    keys = Keys.make()
    keys.save(tmp_path)
    assert other.read_text() == "kept" and Keys.load(tmp_path) == keys
    assert (tmp_path / KEYS_FILE).lstat().st_mode == stat.S_IFREG | 0o600


def test_the_hint_to_pair_keys_can_be_pasted_into_a_shell(tmp_path):
    Keys.make().save(tmp_path)
    with (
        pytest.raises(UserError, match=r"--server 'tcp://\[::\]:1' ITS_KEY"),
        connect("[::]:1", tmp_path, 100),  # refused before any connection is made
    ):
        pass


@pytest.mark.slow
def test_the_hint_to_arm_can_be_pasted_into_a_shell():
    with TemporaryDirectory() as folder:
        address = f"ipc://{folder}/my dog"
        words = ["bridge", "servodog", "--driver=sim", "--bind", address, "--state-dir", folder]
        with subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE, text=True) as bridge:
            hint = next(line for line in bridge.stderr if "To allow motion" in line)
            bridge.terminate()
    assert shlex.split(hint.partition("motion: ")[2]) == ["pgrobot", "arm", address]


def test_a_frame_is_not_put_down_to_whoever_has_its_descriptor_now():
    with ExitStack() as stack:
        socket = stack.enter_context(server("127.0.0.1:*", None, 100))
        senders = stack.enter_context(closing(Senders(socket, {os.geteuid()})))
        bind(socket, "127.0.0.1:*")
        context = stack.enter_context(zmq.Context())
        first, second = (stack.enter_context(context.socket(zmq.DEALER)) for _ in range(2))

        def frame_from(client):
            client.connect(bound_address(socket))
            client.send(b"arm")
            wait_for(lambda: senders.poll(10) and socket.poll(0))
            return socket.recv_multipart(copy=False)[1]

        old = frame_from(first)
        assert senders.allows(old)
        first.disconnect(bound_address(socket))
        # The client hangs up only while it is being polled.
        wait_for(lambda: not (first.poll(0) or Path(f"/dev/fd/{old.get(zmq.SRCFD)}").exists()), 10)
        new = frame_from(second)
        assert new.get(zmq.SRCFD) == old.get(zmq.SRCFD)
        assert senders.allows(new) and not senders.allows(old)
