"""The Go2's own cases. These, and every driver's, run for it in a private network namespace."""

import sys

import numpy as np
import pytest
from emulators.fixtures import bench_of, dog_of, stack  # noqa: F401
from emulators.namespace import is_in_a_namespace, run_in_a_namespace, why_not_dds
from helpers import ROOT

from pgrobot.errors import UserError

if not is_in_a_namespace():

    @pytest.mark.slow
    @pytest.mark.parametrize("files", ["test_drivers test_driver_go2", "test_driver_commands"])
    def test_the_go2_in_a_private_network(files, tmp_path):
        if reason := why_not_dds():
            pytest.skip(reason)
        paths = [ROOT / "tests" / "drivers" / f"{name}.py" for name in files.split()]
        options = [
            "-qrs",
            "-n0",
            "--tb=short",
            "-p",
            "no:cacheprovider",
            "--basetemp",
            tmp_path / "t",
        ]
        command = [sys.executable, "-m", "pytest", *options, *paths]
        done = run_in_a_namespace(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        if "skipped" in done.stdout:
            pytest.skip(done.stdout)

else:
    from emulators.go2 import STANDING_RAD, crc

    from pgrobot.bringup.doctor import examine
    from pgrobot.drivers import go2_link, go2_messages

    def test_the_crc_is_unitrees():
        assert go2_messages.command([(0, 0, 3)] * 12).crc == 0x98AA2881  # from its SDK
        for motors in np.random.default_rng(0).normal(0, 30, (20, 12, 3)).tolist():
            assert (command := go2_messages.command(motors)).crc == crc(command)

    def test_it_takes_over_only_from_a_robot_that_lies_down(bench_of):
        bench = bench_of("unitree-go2")
        dog, folded = bench.dog, bench.dog.built_in_pose
        dog.built_in_pose = STANDING_RAD
        bench.run(1)
        assert "lay it down" in bench.machine.arm()
        bench.machine.stop("not ours to stop", now=True)
        bench.run(0.1)
        assert dog.mode and not dog.writes
        dog.built_in_pose = folded
        bench.run(1)
        assert bench.machine.arm() is None
        bench.run(0.1)
        assert not dog.mode and not dog.writes

    def test_a_silent_switcher_and_a_second_writer_keep_it_unarmed(dog_of, bench_of):
        dog = dog_of("unitree-go2")
        dog.has_switcher, dog.mode = False, ""
        assert "motion_switcher = false" in bench_of(dog).machine.arm()
        bench = bench_of(dog, motion_switcher=False)
        dog.inflict("rival")
        assert "another program" in bench.machine.arm()
        findings = examine("go2", dog.driver, bench.driver.options.model_dump(), None, None, None)
        assert [each.check for each in findings if each.level == "failed"] == ["control"]
        dog.inflict(None)
        assert bench.machine.arm() is None and not dog.writes

    def test_it_damps_until_another_controller_takes_the_robot(bench_of):
        bench = bench_of("unitree-go2")
        bench.stride()
        bench.machine.stop("now", now=True)
        for fault, is_sending in ((None, True), ("rival", False)):
            bench.dog.inflict(fault)
            bench.run(1.2)
            before = bench.dog.writes
            bench.run(0.1)
            assert bench.dog.is_damped and (bench.dog.writes > before) == is_sending

    def test_another_series_of_cyclonedds_is_refused(monkeypatch):
        monkeypatch.setattr(go2_link, "version", lambda _: "11.0.1")
        with pytest.raises(UserError, match=r"cyclonedds==0\.10\.2"):
            go2_link.Go2Link("lo", 8)
