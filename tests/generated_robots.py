"""URDF files of made-up quadrupeds, and disguises that leave the robot the same."""

import math
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from scipy.spatial.transform import Rotation

from pgrobot.bringup.importer.job import import_robot
from pgrobot.bringup.importer.motors import Figures

CORNERS = {
    "front_left": (1, 1),
    "front_right": (1, -1),
    "rear_left": (-1, 1),
    "rear_right": (-1, -1),
}
LAYOUTS = ("dog", "two-joint dog", "pitch-first dog", "spider", "two-joint spider")
X, Y, Z = np.eye(3)


@dataclass
class Link:
    """A link and the joint above it, in the trunk's frame and in leg lengths."""

    name: str
    parent: str | None
    anchor: np.ndarray
    span: np.ndarray  # from the anchor to the link's far end
    mass_share: float
    axis: np.ndarray | None = None  # None if it is fixed
    range_rad: tuple | None = (-1.0, 1.0)  # None if it turns without end
    zero_rad: float = 0.0  # the angle that the file calls zero
    shape: str = "rod"
    turn: Rotation = field(default_factory=Rotation.identity)  # of its own frame


def leg(name, ahead, left, layout="dog", zero="straight"):
    """Built with the legs straight: down for a dog, and level for a spider."""
    hip = np.array([0.5 * ahead, 0.25 * left, 0])
    bend = {"straight": 0.0, "bent": 0.5, "folded": 1.0, "spread": 0.0}[zero]
    if "spider" in layout:
        out = np.array([0.6 * ahead, 0.8 * left, 0])
        down = np.cross(Z, out)
        joints = [
            (Z, 0.2 * out, (-1.0, 1.0), 0.3 * bend),
            (down, 0.4 * out, (-1.3, 1.3), -0.9 * bend),
            (down, 0.6 * out, (0.0, 2.6), 2.4 * bend),
        ]
        if "two" in layout:
            joints = [(Z, 0.4 * out, (-1.0, 1.0), 0.3 * bend), (down, 0.6 * out, (0.3, 1.9), bend)]
    else:
        roll = (X, 0.12 * left * Y, (-0.7, 0.7), left * (1.57 if zero == "spread" else 0.2 * bend))
        pitch = (Y, -0.5 * Z, (-1.2, 2.4), 1.4 * bend)
        knee = (Y, -0.5 * Z, (-2.7, 0.0), -2.7 * bend)
        joints = {
            "dog": [roll, pitch, knee],
            "two-joint dog": [pitch, knee],
            "pitch-first dog": [(Y, roll[1], *pitch[2:]), (X, pitch[1], *roll[2:]), knee],
        }[layout]
    links = limb(name, hip, joints)
    tip = links[-1].anchor + links[-1].span
    return [*links, Link(f"{name}_foot", links[-1].name, tip, 0 * X, 0.005, shape="ball")]


def limb(name, anchor, joints, parent="trunk"):
    links = []
    for index, (axis, span, range_rad, zero_rad) in enumerate(joints):
        links.append(
            Link(f"{name}_{index}", parent, anchor, span, 0.025, axis, range_rad, zero_rad)
        )
        parent, anchor = links[-1].name, anchor + span
    return links


def trunk():
    return Link("trunk", None, 0 * X, 0 * X, 0.65, shape="box")


def quadruped(layout="dog", zero="straight", head_and_tail=False):
    links = [trunk()]
    for name, corner in CORNERS.items():
        links += leg(name, *corner, layout, zero)
    if head_and_tail:
        wag = (-1.0, 1.0)
        links += limb("head", 0.55 * X, [(Z, 0.15 * Z, wag, 0), (Y, 0.2 * X, wag, 0)])
        links += limb("tail", -0.55 * X, [(axis, -0.2 * X, wag, 0) for axis in (Z, Y, Y)])
    return links


def disguised(links, rng):
    """Renamed, reordered, with flipped axes and every frame turned. Also gives the new names."""
    names = {
        link.name: f"part{n}" for link, n in zip(links, rng.permutation(len(links)), strict=True)
    }
    changed = []
    for link in links:
        link = replace(link, name=names[link.name], parent=names.get(link.parent))
        link.turn = Rotation.from_quat(rng.normal(size=4))
        if link.axis is not None and rng.random() < 0.5:
            link.axis, link.zero_rad = -link.axis, -link.zero_rad
            link.range_rad = (-link.range_rad[1], -link.range_rad[0])
        changed.append(link)
    return [changed[index] for index in rng.permutation(len(links))], names


def leg_length_m(mass_kg):
    return 0.4 * (mass_kg / 12) ** (1 / 3)


def urdf(links, mass_kg=3.0, unit_m=1.0):
    """The tree of a URDF file. A joint has the name of the link that it moves."""
    leg_m = leg_length_m(mass_kg)
    scale, by_name = leg_m / unit_m, {link.name: link for link in links}
    shares = sum(link.mass_share for link in links)
    robot = Element("robot", name="generated")
    for link in links:
        _add_link(robot, link, scale, mass_kg * link.mass_share / shares)
        if link.parent is None:
            continue
        parent = by_name[link.parent]
        kind = "fixed" if link.axis is None else "revolute" if link.range_rad else "continuous"
        joint = SubElement(robot, "joint", name=link.name, type=kind)
        SubElement(joint, "parent", link=parent.name)
        SubElement(joint, "child", link=link.name)
        zero = Rotation.from_rotvec((X if link.axis is None else link.axis) * link.zero_rad)
        inward = parent.turn.inv()
        _origin(joint, inward.apply(link.anchor - parent.anchor) * scale, inward * zero * link.turn)
        if link.axis is not None:
            SubElement(joint, "axis", xyz=_text(link.turn.inv().apply(link.axis)))
            limit = SubElement(joint, "limit", effort=f"{0.7 * mass_kg * 9.81 * leg_m:.4g}")
            limit.set("velocity", f"{4 * math.sqrt(9.81 / leg_m):.4g}")
            for key, end in zip(("lower", "upper"), link.range_rad or (), strict=False):
                limit.set(key, _text([end - link.zero_rad]))
    return robot


def _add_link(robot, link, scale, mass_kg):
    element = SubElement(robot, "link", name=link.name)
    sides, kind = {
        "box": ((1.0, 0.4, 0.16), "box"),
        "rod": ((0.06, 0.06, np.linalg.norm(link.span)), "box"),
        "ball": ((0.1, 0.1, 0.1), "sphere"),
        "wheel": ((0.4, 0.4, 0.08), "cylinder"),
    }[link.shape]
    sides = np.array(sides) * scale
    along = {"rod": link.span, "wheel": link.axis}.get(link.shape, Z)
    turn = link.turn.inv() * Rotation.align_vectors(along, Z)[0]
    inertial, collision = SubElement(element, "inertial"), SubElement(element, "collision")
    for parent in (inertial, collision):
        _origin(parent, link.turn.inv().apply(link.span / 2) * scale, turn)
    SubElement(inertial, "mass", value=_text([mass_kg]))
    moments = mass_kg / 12 * ((sides**2).sum() - sides**2)
    diagonal = {f"i{a}{a}": _text([moment]) for a, moment in zip("xyz", moments, strict=True)}
    SubElement(inertial, "inertia", diagonal, ixy="0", ixz="0", iyz="0")
    sizes = {
        "box": {"size": _text(sides)},
        "sphere": {"radius": _text(sides[:1] / 2)},
        "cylinder": {"radius": _text(sides[:1] / 2), "length": _text(sides[2:])},
    }
    SubElement(SubElement(collision, "geometry"), kind, sizes[kind])


def _origin(parent, position, turn):
    rpy = turn.as_euler("xyz", suppress_warnings=True)
    SubElement(parent, "origin", xyz=_text(position), rpy=_text(rpy))


def _text(numbers):
    return " ".join(f"{number:.10g}" for number in numbers)


def text_of(robot):
    ElementTree.indent(robot)
    return f'<?xml version="1.0"?>\n{ElementTree.tostring(robot, encoding="unicode")}\n'


def save(robot, path):
    """`robot` is a tree, text or bytes."""
    content = text_of(robot) if isinstance(robot, Element) else robot
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def import_of(robot, folder, file="robot.urdf", figures=None, **options):
    """Save the robot in the folder, and import it into `folder/out`."""
    return import_robot(save(robot, folder / file), folder / "out", figures or Figures(), **options)


def with_mesh_feet(robot, filename, mass_kg=3.0):
    """Make each foot a mesh of a ball with a radius of one."""
    for geometry in robot.findall("link/collision/geometry[sphere]"):
        geometry.clear()
        SubElement(
            geometry, "mesh", filename=filename, scale=_text([0.05 * leg_length_m(mass_kg)] * 3)
        )
    return robot


def save_ball(path):
    import trimesh

    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.icosphere(2).export(path)
