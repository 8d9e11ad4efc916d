"""Motor figures come from the user, the table or the file, and never from a placeholder."""

import math
import re

import pytest
from generated_robots import import_of, quadruped, urdf
from helpers import ROOT

from pgrobot.bringup.importer.motors import Figures
from pgrobot.bringup.importer.servos import find_servo, servos
from pgrobot.errors import UserError
from pgrobot.simulation.model import RobotModel


def with_limits(mass_kg=3.0, **limits):
    robot = urdf(quadruped(), mass_kg)
    for limit in robot.iter("limit"):
        limit.attrib.update({key: str(value) for key, value in limits.items()})
    return robot


def motors_in(folder):
    spec = RobotModel.load(folder / "out").spec
    return [(spec.motor(j).peak_torque_nm, spec.motor(j).top_speed_rad_s) for j in spec.joint_names]


@pytest.mark.parametrize(
    ("limits", "asked"),
    [
        ({"effort": 0, "velocity": 0}, "Give --stall-torque-nm and --top-speed-rad-s, or"),
        ({"effort": 1000}, "1000 N m. Give --stall-torque-nm, or"),
        ({"effort": 100}, "100 N m. Give --stall-torque-nm, or"),
        ({"velocity": 0.7}, "0.7 rad/s. Give --top-speed-rad-s, or"),
        ({"velocity": 1000}, "1000 rad/s. Give --top-speed-rad-s, or"),
    ],
)
def test_placeholders_stop_the_import_and_ask_for_figures(limits, asked, tmp_path):
    with pytest.raises(UserError, match=re.escape(asked) + " name the servo with --servo"):
        import_of(with_limits(**limits), tmp_path)
    assert not (tmp_path / "out").exists()


def test_doubtful_limits_are_used_with_a_warning(tmp_path):
    (warning,) = import_of(with_limits(effort=25, velocity=1.5), tmp_path).warnings
    assert "25 N m" in warning and "1.5 rad/s" in warning and "--servo" in warning


@pytest.mark.slow
@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        (Figures(find_servo("XM430")), (4.1, 4.82)),
        (Figures(find_servo("XM430"), stall_torque_nm=3.0), (3.0, 4.82)),
        (Figures(None, 3.0, 9.0), (3.0, 9.0)),
        (Figures(stall_torque_nm=3.0), (3.0, 12.0)),
    ],
)
def test_a_number_overrides_the_servo_and_the_servo_the_file(figures, expected, tmp_path):
    imported = import_of(with_limits(effort=1000, velocity=12), tmp_path, figures=figures)
    assert set(motors_in(tmp_path)) == {expected}
    assert imported.steps_forward


@pytest.mark.slow
@pytest.mark.parametrize(
    ("figures", "ratings", "loss_is_estimated"),
    [
        (Figures(find_servo("STS3215")), (0.49, 1.83, 300), False),
        (Figures(None, 3.0, 9.0), (0.6, 3.0, 300), True),
    ],
)
def test_ratings_are_written_out_and_marked(figures, ratings, loss_is_estimated, tmp_path):
    imported = import_of(with_limits(1.5), tmp_path, figures=figures)
    (motor,) = RobotModel.load(tmp_path / "out").spec.motors.values()
    assert (motor.continuous_torque_nm, motor.winding_loss_w_nm2, motor.thermal_time_s) == ratings
    assert {"continuous_torque_nm", "thermal_time_s"} <= set(motor.estimated)
    assert ("winding_loss_w_nm2" in motor.estimated) == loss_is_estimated
    assert imported.drive_speed_m_s > 0


@pytest.mark.slow
def test_each_joint_keeps_its_own_limits(tmp_path):
    robot = with_limits(effort=4, velocity=20)
    for joint in robot.findall("joint"):
        if joint.get("name").endswith("_2"):
            joint.find("limit").attrib.update(effort="8", velocity="10")
    import_of(robot, tmp_path)
    assert motors_in(tmp_path) == [(4, 20), (4, 20), (8, 10)] * 4


@pytest.mark.slow
def test_weak_motors_are_refused_and_marginal_ones_warned_of(tmp_path):
    with pytest.raises(UserError, match=r"cannot hold the robot up.*gives 0\.177 N m"):
        import_of(with_limits(), tmp_path, figures=Figures(find_servo("SG90")))
    assert not (tmp_path / "out").exists()
    imported = import_of(with_limits(), tmp_path, figures=Figures(None, 1.0, 7.0))
    assert "barely hold the robot up" in imported.warnings[0]


@pytest.mark.slow
def test_rotors_and_losses_of_a_placeholder_motor_do_not_swamp_the_real_one(tmp_path):
    text = (ROOT / "sim/servodog/servodog.xml").read_text()
    text = re.sub(r'armature="[^"]*"', 'armature="1"', text)
    text = re.sub(r'frictionloss="[^"]*"', 'frictionloss="5"', text)
    imported = import_of(text, tmp_path, "dog.xml", Figures(find_servo("STS3215")))
    model = RobotModel.load(tmp_path / "out").model
    assert model.dof_armature.max() < 0.02 and not model.dof_frictionloss.any()
    assert imported.steps_forward


@pytest.mark.parametrize(
    ("typed", "key"),
    [("mg996r", "MG996R"), ("lx16a", "LX-16A"), ("Petoi P1S", "P1S"), ("XL430-W250-T", "XL430")],
)
def test_a_servo_is_found_as_people_type_it(typed, key):
    assert find_servo(typed) == servos()[key]


@pytest.mark.parametrize("typed", ["XL330-M077", "XM430-W210", "MG995", ""])
def test_a_servos_relative_is_not_taken_for_it(typed):
    with pytest.raises(UserError, match=r"XL330-M288.*--stall-torque-nm"):
        find_servo(typed)


def test_the_tables_figures_follow_from_their_sources():
    assert len(servos()) >= 10
    for servo in servos().values():
        pattern = r": ([\d.]+) (kgf cm|N m), ([\d.]+) (s for 60°|rpm)"
        torque, torque_unit, speed, speed_unit = re.search(pattern, servo.source).groups()
        torque_nm = float(torque) * (1 if torque_unit == "N m" else 0.0980665)
        rad_s = float(speed) * math.pi / 30 if speed_unit == "rpm" else math.pi / 3 / float(speed)
        assert (servo.stall_torque_nm, servo.top_speed_rad_s) == pytest.approx(
            (torque_nm, rad_s), rel=0.005
        )


@pytest.mark.slow
def test_a_second_hand_figure_is_marked_in_the_spec(tmp_path):
    import_of(with_limits(1.0), tmp_path, figures=Figures(find_servo("DS3218")))
    assert "Not confirmed" in (tmp_path / "out/robot.toml").read_text()
