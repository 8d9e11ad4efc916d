"""Files as people really save them, the repairs that they need, and the folder that results."""

import copy
import shutil
from importlib.resources import files
from xml.etree import ElementTree
from xml.etree.ElementTree import SubElement

import mujoco
import numpy as np
import pytest
from generated_robots import import_of, quadruped, save, save_ball, text_of, urdf, with_mesh_feet
from helpers import ROOT, answer, for_speed_alone, model_of, pgrobot, snapshot
from PIL import Image

from pgrobot.bringup.importer.job import import_robot
from pgrobot.bringup.importer.motors import Figures
from pgrobot.robot.stored_geometry import load_robot
from pgrobot.simulation.model import RobotModel
from pgrobot.tuning.prepare import RunOptions, prepare

pytestmark = pytest.mark.slow

IN_PACKAGE = "dog_description/urdf/robot.urdf"
MESH = "package://dog_description/meshes/foot.stl"


def result(folder):
    """What a tune reads, less the comment that names the user's file."""
    out = folder / "out"
    spec = (out / "robot.toml").read_text().partition("\n")[2]
    return spec, (out / "model.xml").read_text(), (out / "trot.toml").read_text()


def import_package(folder, mesh=MESH, resave=str.encode, file=IN_PACKAGE):
    save_ball(folder / file.partition("/")[0] / "meshes/foot.stl")
    import_of(resave(text_of(with_mesh_feet(urdf(quadruped()), mesh))), folder, file)
    return result(folder)


def repair(imported, start):
    (found,) = [each for each in imported.repairs if each.startswith(start)]
    return found


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return import_package(tmp_path_factory.mktemp("clean"))


SAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n").encode(),
    "both, after a blank line": lambda text: f"\n{text}".replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16, as PowerShell redirects": lambda text: text.encode("utf-16"),
    "a comment in Windows-1252": lambda text: f"{text}<!-- 90° -- à droite -->".encode("cp1252"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_imports_the_same(way, clean, tmp_path):
    assert import_package(tmp_path, resave=SAVED[way]) == clean


@pytest.mark.parametrize(
    "mesh",
    [
        "../meshes/foot.stl",
        "..\\meshes\\foot.stl",
        "package://dog_description\\meshes\\foot.stl",
        "package://Dog_Description/Meshes/FOOT.STL",
        "package://a_former_name/meshes/foot.stl",
        "file://$(find dog_description)/meshes/foot.stl",
        "C:\\Users\\me\\CAD\\Meshes\\Foot.STL",
    ],
)
def test_a_mesh_is_found_however_its_path_is_spelt(mesh, clean, tmp_path):
    assert import_package(tmp_path, mesh) == clean


@pytest.mark.parametrize("way", ["byte-order mark", "Windows line ends"])
def test_xacro_is_expanded_with_its_includes(way, clean, tmp_path):
    xacro = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
    constants = f'<robot {xacro}>\n<xacro:property name="half" value="0.35"/>\n</robot>'
    save(SAVED[way](constants), tmp_path / "dog_description/urdf/constants.xacro")

    def with_macros(text):
        include = '<xacro:include filename="$(find dog_description)/urdf/constants.xacro"/>'
        text = text.replace('name="generated">', f'name="generated" {xacro}>{include}')
        assert 'upper="0.7"' in text
        return SAVED[way](text.replace('upper="0.7"', 'upper="${2 * half}"'))

    assert import_package(tmp_path, resave=with_macros, file=f"{IN_PACKAGE}.xacro") == clean


@pytest.mark.parametrize("suffix", ["obj", "dae"])
def test_other_mesh_formats_give_the_same_feet(suffix, tmp_path):
    import_package(tmp_path / "stl")
    save_ball(tmp_path / f"foot.{suffix}")
    import_of(with_mesh_feet(urdf(quadruped()), f"foot.{suffix}"), tmp_path)
    feet = [RobotModel.load(f / "out").robot.geometry.feet_m for f in (tmp_path, tmp_path / "stl")]
    assert feet[0] == pytest.approx(feet[1], abs=1e-5)


def test_faults_that_ros_forgives_are_listed_and_change_nothing(tmp_path):
    robot = urdf(quadruped())
    import_of(robot, tmp_path / "clean")
    trunk, thigh = robot.find("link"), robot.find("link[@name='front_left_1']")
    for name in ("missing.stl", "garbled.dae"):
        SubElement(SubElement(SubElement(trunk, "visual"), "geometry"), "mesh", filename=name)
    save("not a mesh", tmp_path / "garbled.dae")
    SubElement(SubElement(SubElement(thigh, "visual"), "geometry"), "sphere", radius="0.0")
    SubElement(thigh.find("inertial"), "mass", value="9")
    limit = robot.find("joint[@name='rear_left_2']/limit")
    limit.attrib.update(lower=limit.get("upper"), upper=limit.get("lower"))
    SubElement(SubElement(robot, "gazebo"), "sensor:camera")
    imported = import_of(robot, tmp_path)
    assert result(tmp_path) == result(tmp_path / "clean")
    assert "missing.stl, garbled.dae" in repair(imported, "Left out visual meshes")
    assert "front_left_1" in repair(imported, "Left out shapes of no size")
    assert "front_left_1" in repair(imported, "Took the first")
    assert "rear_left_2" in repair(imported, "Swapped")
    assert (tmp_path / "out/repairs.txt").read_text().splitlines() == imported.repairs


@pytest.mark.parametrize("moments", [(0, 0, 0), (100, 100, 100), (1e-3, 1e-3, 1), (-1, 1, 1)])
def test_an_impossible_inertia_becomes_that_of_the_links_shape(moments, tmp_path):
    robot = urdf(quadruped())
    inertia = robot.find("link/inertial/inertia")
    true = sorted(float(inertia.get(key)) for key in ("ixx", "iyy", "izz"))
    inertia.attrib.update(zip(("ixx", "iyy", "izz"), map(str, moments), strict=True))
    assert repair(import_of(robot, tmp_path), "Replaced impossible").endswith(": trunk.")
    mended = RobotModel.load(tmp_path / "out").model.body("trunk").inertia
    assert sorted(mended) == pytest.approx(true, rel=0.01)


@pytest.mark.parametrize("joint", ["fixed", "floating"])
def test_a_trunk_joined_to_the_world_keeps_its_mass_and_its_loose_load(joint, tmp_path):
    robot = urdf(quadruped(), 3.0)
    SubElement(robot, "link", name="world")
    load = copy.deepcopy(robot.find("link"))
    load.set("name", "battery")
    load.find("inertial/mass").set("value", "0.5")
    robot.append(load)
    for parent, child, kind in [("world", "trunk", joint), ("trunk", "battery", "floating")]:
        added = SubElement(robot, "joint", name=f"to_{child}", type=kind)
        SubElement(added, "parent", link=parent)
        SubElement(added, "child", link=child)
    imported = import_of(robot, tmp_path)
    assert imported.mass_kg == pytest.approx(3.5, rel=1e-4)
    assert "battery" in repair(imported, "Welded loose loads")
    assert imported.steps_forward


def test_an_mjcf_scene_loses_its_floor_and_props(tmp_path):
    shutil.copy(ROOT / "sim/servodog/servodog.xml", tmp_path / "Dog.xml")
    scene = """<mujoco><include file=".\\dog.xml"/><worldbody>
        <geom type="plane" size="1 1 1" pos="0 0 0.5"/>
        <body name="ball" pos="1 0 0"><freejoint/><geom type="sphere" size="0.1"/></body>
    </worldbody></mujoco>"""
    imported = import_of(scene, tmp_path, "scene.xml", Figures(None, 1.9, 5.5))
    bundled = model_of("servodog").robot
    assert imported.mass_kg == pytest.approx(bundled.geometry.mass_kg, rel=1e-4)
    assert imported.leg_joints == {name: leg.joints for name, leg in bundled.spec.legs}
    assert "ball" in repair(imported, "Left out bodies")
    assert repair(imported, "Replaced the model's own floor") and imported.steps_forward


def test_gymnasiums_ant_imports_as_it_is(tmp_path):
    ant = files("gymnasium") / "envs/mujoco/assets/ant.xml"
    imported = import_robot(ant, tmp_path / "out", Figures())
    mass_kg = mujoco.MjModel.from_xml_path(str(ant)).body_mass.sum()
    assert imported.mass_kg == pytest.approx(mass_kg, rel=1e-4)
    assert (imported.layout, imported.joints, imported.steps_forward) == ("spider", 8, True)


def test_names_stay_text_in_the_files_written(tmp_path):
    robot, name = urdf(quadruped()), 'knee "1" \\ <ü> # ]'
    robot.set("name", 'a "dog"\n[x]')
    robot.find("joint[@name='front_left_2']").set("name", name)
    import_of(ElementTree.tostring(robot), tmp_path, "my\ndog.urdf")
    spec = RobotModel.load(tmp_path / "out").spec
    assert (spec.name, spec.joint_names[2]) == ('a "dog" [x]', name)


def test_the_folder_stands_alone_and_tunes(tmp_path):
    source = tmp_path / "source"
    save_ball(source / "dog_description/meshes/foot.stl")
    model = save(with_mesh_feet(urdf(quadruped()), MESH), source / IN_PACKAGE)
    before = snapshot(source)
    imported = answer("import", model, "--out", "new/dog", "--forward", "x")
    assert (imported["legs"], imported["joints"]) == (4, 12)
    assert imported["mass_kg"] == pytest.approx(3, rel=1e-4) and imported["repairs"]
    assert snapshot(source) == before
    shutil.rmtree(source)
    moved = (tmp_path / "new/dog").rename(tmp_path / "moved")
    assert len(np.unique(Image.open(moved / "robot.png").convert("L"))) > 5
    assert len((moved / "robot.toml").read_text().splitlines()) < 50
    assert load_robot(moved / "robot.toml").geometry.mass_kg == imported["mass_kg"]
    assert prepare(RunOptions(moved / "tune.toml"))[0].family_name == "drive"
    (moved / "trot.toml").write_text(for_speed_alone((moved / "trot.toml").read_text()))
    tuned = answer("tune", moved / "trot.toml", "--trials", 160, "--out", "run")
    assert tuned["best_speed_m_s"] > 1.2 * tuned["start_speed_m_s"] > 0


def test_the_summary_says_how_to_turn_the_robot_round(tmp_path):
    model = save(urdf(quadruped()), tmp_path / "dog.urdf")
    text = pgrobot("import", model, "--out", "dog", "--forward", "-x", "--servo", "xm430").stdout
    assert "front_left   rear_right_0, rear_right_1, rear_right_2" in text
    assert "--forward=+x turns it round" in text and "pgrobot tune dog/tune.toml" in text


def test_limits_in_degrees_are_not_passed_over(tmp_path):
    robot = urdf(quadruped())
    robot.find("joint[@name='rear_left_1']/limit").attrib.update(lower="-70", upper="140")
    (warning,) = import_of(robot, tmp_path).warnings
    assert "rear_left_1" in warning and "radians" in warning
