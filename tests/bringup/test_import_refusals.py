"""What cannot be imported gets a message that names the cause, and leaves nothing behind."""

import resource
import signal
from xml.etree.ElementTree import SubElement

import mujoco
import numpy as np
import pytest
from generated_robots import (
    CORNERS,
    Link,
    X,
    Y,
    Z,
    import_of,
    leg,
    limb,
    quadruped,
    save,
    text_of,
    trunk,
    urdf,
    with_mesh_feet,
)
from helpers import refusal, snapshot

from pgrobot.bringup.importer.document import MAX_LINKS, MAX_MODEL_BYTES
from pgrobot.bringup.importer.meshes import MAX_MESH_BYTES
from pgrobot.errors import UserError

SWING = (-2.0, 2.0)
UNDEFINED_MACRO = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:leg/></robot>'


def dog():
    return urdf(quadruped())


def chain(name, anchor, span, axes):
    return limb(name, anchor, [(axis, span, SWING, 0) for axis in axes])


def arm():
    return urdf([trunk(), *chain("arm", 0.1 * Z, 0.3 * Z, (Z, Y, Y, Z, Y, Z))])


def biped():
    return urdf([trunk(), *leg("left", 0, 1), *leg("right", 0, -1)])


def humanoid():
    limbs = [
        chain(f"limb{height}{left}", 0.3 * left * Y + height * Z, -0.3 * Z, (X, Y, Y))
        for height in (0, 1)
        for left in (1, -1)
    ]
    return urdf([trunk(), *(link for each in limbs for link in each)])


def hexapod():
    middle = [*leg("left", 0, 1.5), *leg("right", 0, -1.5)]
    return urdf([*quadruped(), *middle])


def car():
    wheels = [
        Link(name, "trunk", np.array([0.5 * x, 0.3 * y, 0]), 0 * X, 0.05, Y, None, shape="wheel")
        for name, (x, y) in CORNERS.items()
    ]
    return urdf([trunk(), *wheels])


def wheels_for_feet():
    links = quadruped()
    for link in links:
        if link.shape == "ball":
            link.shape, link.axis, link.range_rad = "wheel", Y, None
    return urdf(links)


def five_bars():
    """Each leg is two chains, whose meeting a URDF cannot state."""
    halves = [
        chain(f"{name}{side}", np.array([0.5 * x + 0.05 * side, 0.3 * y, 0]), -0.5 * Z, (Y, Y))
        for name, (x, y) in CORNERS.items()
        for side in (1, -1)
    ]
    return urdf([trunk(), *(link for half in halves for link in half)])


def two_parents():
    robot = dog()
    joint = SubElement(robot, "joint", name="rod", type="continuous")
    SubElement(joint, "parent", link="trunk")
    SubElement(joint, "child", link="front_left_2")
    return robot


def mimicking_knee():
    robot = dog()
    SubElement(robot.find("joint[@name='front_left_2']"), "mimic", joint="front_left_1")
    return robot


def connected_shin():
    spec = mujoco.MjSpec.from_string(text_of(dog()))
    spec.compiler.fusestatic = False
    tie = '<equality><connect body1="front_left_2" body2="trunk" anchor="0 0 0"/></equality>'
    spec.compile()
    return spec.to_xml().replace("</mujoco>", f"{tie}</mujoco>")


def edited(path, **attributes):
    def make():
        robot = dog()
        for element in robot.findall(path):
            element.attrib.update(attributes)
        return robot

    return make


def many_links(count):
    return urdf([trunk(), *chain("snake", 0 * X, 0.001 * X, [Y] * count)])


REFUSED = {
    "arm": (arm, "an arm"),
    "biped": (biped, "a biped"),
    "humanoid": (humanoid, "a biped"),
    "hexapod": (hexapod, "6 legs"),
    "car": (car, "wheeled robot"),
    "wheels for feet": (wheels_for_feet, "wheeled robot"),
    "five-bar legs": (five_bars, "closed linkage"),
    "a link with two parents": (two_parents, "'front_left_2' hangs from 2.*closed linkage"),
    "a knee that mimics": (mimicking_knee, "'front_left_2' follows.*closed linkage"),
    "a loop in MJCF": (connected_shin, "'front_left_2' is tied to 'trunk'.*closed linkage"),
    "millimetres": (lambda: urdf(quadruped(), unit_m=0.001), "in millimetres"),
    "a small robot in millimetres": (lambda: urdf(quadruped(), 0.2, 0.001), "in millimetres"),
    "a shape in millimetres": (edited(".//sphere", radius="12"), "_foot'.*in millimetres"),
    "grams": (edited(".//mass", value="150"), "in grams"),
    "no mass": (edited(".//mass", value="0"), "no mass"),
    "cut short": (lambda: text_of(dog())[:3000], r"not well-formed XML.*line \d+"),
    "a wrong end tag": (lambda: "<robot>\n<link>\n</robot>", "mismatched tag at line 3"),
    "empty": (lambda: "", "not well-formed XML"),
    "a mesh for a model": (lambda: bytes(range(256)), "not well-formed XML"),
    "SDF": (lambda: "<sdf/>", "neither URDF"),
    "a decimal comma": (edited("link[1]/inertial/mass", value="1,5"), "'mass', line 6 of"),
    "a name used twice": (edited("joint", name="hip"), "repeated name 'hip'"),
    "an unknown link": (edited("joint[1]/parent", link="torso"), "parent or child"),
    "a missing foot mesh": (
        lambda: with_mesh_feet(dog(), "meshes/paw.stl"),
        "foot mesh.*'meshes/paw.stl' is missing",
    ),
    "a mass from a missing mesh": (
        lambda: (
            """<mujoco><asset><mesh file="hull.stl"/></asset>
            <worldbody><body name="hull"><geom type="mesh" mesh="hull"/></body></worldbody>
            </mujoco>"""
        ),
        "mass of 'hull'.*'hull.stl' is missing",
    ),
    "too many bytes": (lambda: text_of(dog()) + " " * MAX_MODEL_BYTES, "size limit.*10 MB"),
    "too many links": (lambda: many_links(MAX_LINKS), "limit of 1000"),
    "just few enough links": (lambda: many_links(MAX_LINKS - 2), "an arm"),
    "a macro in a URDF": (lambda: UNDEFINED_MACRO, "can run Python"),
    "a missing include": (lambda: '<mujoco><include file="legs.xml"/></mujoco>', "'legs.xml'"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", REFUSED)
def test_the_message_names_the_cause(case, tmp_path):
    make, cause = REFUSED[case]
    with pytest.raises(UserError, match=cause):
        import_of(make(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["robot.urdf"]


def test_an_undefined_macro_is_named(tmp_path):
    with pytest.raises(UserError, match=r"xacro cannot expand.*leg"):
        import_of(UNDEFINED_MACRO, tmp_path, "robot.xacro")


@pytest.mark.parametrize(
    ("size", "cause"), [(99, "cannot be read"), (MAX_MESH_BYTES + 1, "100 MB")]
)
def test_a_foot_mesh_that_is_garbled_or_too_large(size, cause, tmp_path):
    with (tmp_path / "paw.stl").open("wb") as file:
        file.truncate(size)
    with pytest.raises(UserError, match=rf"paw\.stl.*{cause}"):
        import_of(with_mesh_feet(dog(), "paw.stl"), tmp_path)


@pytest.mark.slow
def test_the_command_exits_2_and_makes_no_folder(tmp_path):
    assert "an arm" in refusal("import", save(arm(), tmp_path / "arm.urdf"), "--out", "a/b")
    assert "No such file" in refusal("import", "nothing.urdf", "--out", "a/b")
    assert "a number" in refusal("import", "arm.urdf", "--out", "a/b", "--stall-torque-nm", "nan")
    assert not (tmp_path / "a").exists()


def test_a_folder_in_use_is_left_as_it_is(tmp_path):
    save("# my edits", tmp_path / "out/robot.toml")
    before = snapshot(tmp_path / "out")
    with pytest.raises(UserError, match="already exists"):
        import_of(dog(), tmp_path)
    assert snapshot(tmp_path / "out") == before


@pytest.mark.slow
def test_a_write_that_fails_part_way_leaves_no_folder(tmp_path):
    def too_small_for_the_picture():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))

    model = save(dog(), tmp_path / "dog.urdf")
    message = refusal("import", model, "--out", "a/b", preexec_fn=too_small_for_the_picture)
    assert "Cannot write" in message and "robot.png" in message
    assert not (tmp_path / "a").exists()
