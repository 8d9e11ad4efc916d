"""Legs, bearings and joint directions come from a robot's geometry alone."""

from itertools import product

import mujoco
import numpy as np
import pytest
from generated_robots import (
    CORNERS,
    LAYOUTS,
    Link,
    X,
    Y,
    Z,
    disguised,
    import_of,
    leg_length_m,
    quadruped,
    urdf,
)
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from pgrobot.errors import UserError
from pgrobot.simulation.model import RobotModel

pytestmark = pytest.mark.slow

KINDS = list(product(LAYOUTS, ("straight", "bent", "folded", "spread")))
MASSES_KG = (0.2, 1.0, 100.0, 8.0)


def legs_of(links, names=None):
    def joints(corner):
        driven = [k.name for k in links if k.name.startswith(corner) and k.axis is not None]
        return tuple(names[name] if names else name for name in driven)

    return {corner: joints(corner) for corner in CORNERS}


def turned_round(legs):
    return dict(zip(legs, reversed(legs.values()), strict=True))


def feet_in_file(path, angles_rad, feet):
    """Where MuJoCo's own reading of the user's file puts the feet, in its base's frame."""
    spec = mujoco.MjSpec.from_file(str(path))
    spec.compiler.fusestatic = False
    model = spec.compile()
    data = mujoco.MjData(model)
    for name, angle in angles_rad.items():
        data.joint(name).qpos = angle
    mujoco.mj_kinematics(model, data)
    return np.array([data.body(foot).xpos for foot in feet])


@pytest.mark.parametrize("seed", range(2 * len(KINDS)))
def test_any_disguise_gives_the_same_legs_and_a_robot_that_walks(seed, tmp_path):
    rng = np.random.default_rng(seed)
    (layout, zero), mass_kg = KINDS[seed % len(KINDS)], MASSES_KG[seed % len(MASSES_KG)]
    plain = quadruped(layout, zero, head_and_tail=rng.random() < 0.5)
    links, names = disguised(plain, rng)
    imported = import_of(urdf(links, mass_kg), tmp_path)

    expected, corners = legs_of(plain, names), list(CORNERS)
    if "spider" in layout and imported.leg_joints != expected:  # its two ends are alike
        assert any("cannot tell which end" in warning for warning in imported.warnings)
        expected, corners = turned_round(expected), corners[::-1]
    assert imported.leg_joints == expected
    assert imported.layout == layout.split()[-1]
    assert imported.mass_kg == pytest.approx(mass_kg, rel=1e-3)
    assert imported.leg_length_m == pytest.approx(leg_length_m(mass_kg), rel=1e-2)
    assert imported.steps_forward
    assert imported.start_speed_m_s > 0.08 * np.sqrt(9.81 * imported.leg_length_m)

    # The angles mean the same in the user's file, so a gait plays on the user's robot.
    robot = RobotModel.load(tmp_path / "out").robot
    feet = [names[f"{corner}_foot"] for corner in corners]

    def both(angles_rad):
        by_name = dict(zip(robot.spec.joint_names, angles_rad.ravel(), strict=True))
        ours = robot.geometry.forward(angles_rad[..., None])[0][..., 0]
        return ours, feet_in_file(tmp_path / "robot.urdf", by_name, feet)

    ours, theirs = both(robot.stand_rad + rng.uniform(-0.4, 0.4, robot.stand_rad.shape))
    assert pdist(ours) == pytest.approx(pdist(theirs), abs=1e-3 * robot.leg_length_m)
    base = next(link for link in links if link.parent is None)
    heights_m = base.turn.apply(both(robot.stand_rad)[1])[:, 2]
    assert (heights_m < -0.3 * robot.leg_length_m).all()
    assert np.ptp(heights_m) < 0.01 * robot.leg_length_m


@pytest.mark.parametrize(
    ("turn", "forward", "up"),
    [
        (Rotation.identity(), "+x", "+z"),
        (Rotation.from_rotvec(np.pi * Z), "-x", "+z"),
        (Rotation.from_rotvec(np.pi * X), "+x", "-z"),
        (Rotation.from_matrix([[0, 0, 1], [1, 0, 0], [0, 1, 0]]), "+z", "+y"),
    ],
)
def test_the_files_own_axes_are_named(turn, forward, up, tmp_path):
    links = quadruped()
    links[0].turn = turn
    imported = import_of(urdf(links), tmp_path)
    assert (imported.forward, imported.up, imported.warnings) == (forward, up, [])


def test_forward_can_be_chosen_but_not_across_the_legs(tmp_path):
    links = quadruped()
    imported = import_of(urdf(links), tmp_path / "round", forward="-x")
    assert imported.leg_joints == turned_round(legs_of(links))
    assert imported.steps_forward
    with pytest.raises(UserError, match=r"--forward=\+y does not fit.*--forward=-x"):
        import_of(urdf(links), tmp_path / "across", forward="+y")


def test_knees_that_face_each_other_stay_so_and_the_front_is_a_stated_choice(tmp_path):
    links = quadruped()
    for link in links:
        if link.name in ("rear_left_1", "rear_left_2", "rear_right_1", "rear_right_2"):
            link.range_rad = (-link.range_rad[1], -link.range_rad[0])
    imported = import_of(urdf(links), tmp_path)
    knees_rad = RobotModel.load(tmp_path / "out").robot.stand_rad[:, -1]
    assert np.sign(knees_rad).tolist() == [-1, -1, 1, 1]
    (warning,) = imported.warnings
    assert "+x was chosen" in warning and "--forward=-x" in warning
    assert "--forward=-x" in (tmp_path / "out/robot.toml").read_text()


def test_a_head_and_a_tail_are_welded_and_listed(tmp_path):
    imported = import_of(urdf(quadruped(head_and_tail=True)), tmp_path)
    assert imported.joints == 12
    (welded,) = [repair for repair in imported.repairs if repair.startswith("Welded joints")]
    assert "head_0, head_1, tail_0, tail_1, tail_2" in welded


@pytest.mark.parametrize("layout", ["dog", "two-joint dog"])
def test_a_toe_is_welded(layout, tmp_path):
    links = quadruped(layout)
    expected = legs_of(links)
    for link in links:
        if link.shape == "ball":
            link.axis = Y
    imported = import_of(urdf(links), tmp_path)
    assert imported.leg_joints == expected and imported.steps_forward


def test_of_four_joints_the_hips_yaw_is_welded_and_not_the_knee(tmp_path):
    links = quadruped()
    expected = legs_of(links)
    for roll in [link for link in links if link.parent == "trunk"]:
        roll.parent = f"yaw_{roll.name}"
        links.append(Link(roll.parent, "trunk", roll.anchor + 0.05 * Z, -0.05 * Z, 0.01, Z))
    imported = import_of(urdf(links), tmp_path)
    assert imported.leg_joints == expected and imported.steps_forward


def test_steps_and_gait_scale_with_the_robot(tmp_path):
    small, large = (
        import_of(urdf(quadruped(), mass_kg), tmp_path / name)
        for name, mass_kg in [("small", 0.2), ("large", 100)]
    )
    paces = [each.start_speed_m_s / np.sqrt(each.leg_length_m) for each in (small, large)]
    assert paces[0] == pytest.approx(paces[1], rel=0.3)
    steps_s = [
        RobotModel.load(tmp_path / n / "out").spec.physics.step_s for n in ("small", "large")
    ]
    assert steps_s[0] < steps_s[1]
