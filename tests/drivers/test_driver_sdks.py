"""Where a maker's package does not do what its caller would expect."""

# ruff: noqa: F811
import errno
import os
import select
import time
from contextlib import closing

import pytest
from emulators.bench import BUSES
from emulators.fixtures import dog_of, stack  # noqa: F401
from emulators.wires import Pty

from pgrobot.bridge.driver import driver_class, driver_options
from pgrobot.drivers.pca9685 import PRESCALE, Board


@pytest.fixture
def bus_of(stack, tmp_path):
    """On a port with nothing at its far end."""
    pty = Pty(tmp_path / "tty")
    stack.callback(pty.unplug)
    return lambda driver: stack.enter_context(
        closing(driver_class(driver).bus_class(str(pty.path), 1_000_000))
    )


@pytest.mark.parametrize("driver", BUSES)
def test_a_port_that_takes_no_more_bytes_fails_the_stop(driver, bus_of, monkeypatch):
    bus, tries, write = bus_of(driver), iter(range(100)), os.write

    def full(fd, data):
        if fd != bus.port.serial.fd:
            return write(fd, data)
        assert next(tries, None) is not None, "it would try for ever"
        raise BlockingIOError(errno.EAGAIN, "full")

    monkeypatch.setattr(os, "write", full)
    with pytest.raises(ConnectionError, match="no servo answers"):
        bus.switch_off([2, 3])


@pytest.mark.parametrize("driver", BUSES)
def test_a_port_that_never_falls_silent_ends_the_wait(driver, bus_of, monkeypatch):
    bus, reads = bus_of(driver), iter(range(1000))

    def noise(count):
        assert next(reads, None) is not None, "it would listen for ever"
        time.sleep(count * 10 / 57_600)
        return bytes(count)

    monkeypatch.setattr(bus.port.serial, "read", noise)
    with pytest.raises(ConnectionError, match="corrupt"):
        bus.read([2], bus.ID, tries=1)


@pytest.mark.parametrize("driver", BUSES)
def test_replies_that_came_during_a_stall_are_still_read(driver, dog_of, monkeypatch):
    dog = dog_of(driver)
    ids = [servo.id for servo in dog.servos]
    with closing(driver_class(driver).bus_class(dog.settings["port"], 1_000_000)) as bus:
        set_timeout = bus._handler.setPacketTimeoutMillis

        def stall(_):
            assert select.select([bus.port.serial], [], [], 10)[0]
            set_timeout(-1)

        monkeypatch.setattr(bus._handler, "setPacketTimeoutMillis", stall)
        assert list(bus.ask(ids, bus.STATE)) == ids


def test_an_old_reply_is_not_an_answer_under_feetechs_first_sdk(dog_of, monkeypatch):
    monkeypatch.setattr("scservo_sdk.PortHandler.clearPort", lambda _: None)  # 2.0.0 keeps input
    dog = dog_of("feetech")
    servo = dog.servos[0]
    with closing(driver_class("feetech").bus_class(dog.settings["port"], 1_000_000)) as bus:
        bus.patience = 50
        dog.pty.write(dog.reply(servo, b"\1"))
        assert select.select([bus.port.serial], [], [], 10)[0]
        assert bus.read([servo.id], bus.TORQUE)[servo.id].data == b"\0"


@pytest.mark.parametrize("misread", [b"\x00", b"\x39", b"\xff"])
def test_a_misread_prescaler_does_not_scale_the_pulses(misread, dog_of, monkeypatch):
    dog = dog_of("pca9685")
    exchange = dog.exchange
    with closing(Board(driver_options("pca9685", dog.settings))) as board:
        monkeypatch.setattr(
            dog,
            "exchange",
            lambda at, sent, count: (
                misread if at == PRESCALE and count else exchange(at, sent, count)
            ),
        )
        with pytest.raises(ConnectionError, match="corrupt"):
            board.restart()
