"""What a URDF says that MuJoCo's parser drops, and what it holds that the parser refuses."""

import math
import re
from collections import Counter
from xml.etree.ElementTree import Element, SubElement

from pgrobot.bringup.importer.notes import Notes
from pgrobot.errors import UserError

CLOSED_LINKAGE = (
    "pgrobot solves only open chains, not a closed linkage. Model each leg as a chain of two or "
    "three driven hinges, and leave the rods out."
)
SINGLE = {"inertial", "inertia", "mass", "origin", "geometry", "axis", "limit", "dynamics"}


def top_speeds(robot: Element) -> dict[str, float]:
    """Each joint's `velocity` limit, or zero where it has none."""
    return {
        joint.get("name", ""): _number(joint.find("limit"), "velocity")
        for joint in robot.findall("joint")
    }


def tidy(robot: Element, notes: Notes) -> None:
    """Strip a URDF to links and joints, and repair them. Raises `UserError` for a closed loop."""
    _refuse_loops(robot)
    robot[:] = [each for each in robot if each.tag in ("link", "joint")]
    robot.attrib.setdefault("name", "")
    _drop_repeats(robot, notes)
    _drop_empty_shapes(robot, notes)
    for link in robot.findall("link"):
        for inertial in link.findall("inertial"):
            inertia = inertial.find("inertia")
            inertia = SubElement(inertial, "inertia") if inertia is None else inertia
            for key in ("ixx", "iyy", "izz", "ixy", "ixz", "iyz"):
                inertia.set(key, repr(_number(inertia, key)))
    _mend_ranges(robot, notes)
    # Keep each link apart, and give no mass to those that the file gives none.
    options = {"fusestatic": "false", "discardvisual": "false", "strippath": "false"}
    SubElement(SubElement(robot, "mujoco"), "compiler", options, inertiafromgeom="false")


def _drop_repeats(robot: Element, notes: Notes) -> None:
    """ROS reads the first of an element that may appear only once, and so do we."""
    repeats = []
    for owner in robot:
        for parent in owner.iter():
            first = {each.tag: each for each in reversed(parent)}
            kept = [each for each in parent if each.tag not in SINGLE or each is first[each.tag]]
            if len(kept) < len(parent):
                parent[:] = kept
                repeats.append(owner.get("name", ""))
    notes.repair_each("Took the first of an element that is given twice, in", repeats)


def _drop_empty_shapes(robot: Element, notes: Notes) -> None:
    emptied = []
    for link in robot.findall("link"):
        shapes = [each for each in link if each.tag in ("visual", "collision")]
        for shape in shapes:
            shape.attrib.clear()  # names, which are often used twice
            shape[:] = [each for each in shape if each.tag in ("origin", "geometry")]
        solid = [shape for shape in shapes if _has_volume(shape.find("geometry/*"))]
        link[:] = [*link.findall("inertial"), *solid]
        emptied += [link.get("name", "")] * (len(solid) < len(shapes))
    notes.repair_each("Left out shapes of no size", emptied)


def _has_volume(geometry: Element | None) -> bool:
    if geometry is None:
        return False
    sizes = " ".join(geometry.get(key, "") for key in ("size", "radius", "length")).split()
    return not any(re.fullmatch(r"[-+0.]+", size) for size in sizes)


def _mend_ranges(robot: Element, notes: Notes) -> None:
    swapped, freed = [], []
    for joint in robot.findall("joint[@type='revolute']"):
        limit = joint.find("limit")
        lower, upper = _number(limit, "lower"), _number(limit, "upper")
        if limit is not None and lower > upper:
            limit.attrib.update(lower=repr(upper), upper=repr(lower))
            swapped.append(joint.get("name", ""))
        elif lower == upper:
            freed.append(joint.get("name", ""))
    notes.repair_each("Swapped lower and upper limits that were the wrong way round", swapped)
    notes.repair_each("Took joints with an empty range to turn freely", freed)


def _refuse_loops(robot: Element) -> None:
    parents = Counter(child.get("link") for child in robot.findall("joint/child"))
    for link, count in parents.items():
        if count > 1:
            raise UserError(f"The link '{link}' hangs from {count} joints. {CLOSED_LINKAGE}")
    for joint in [*robot.findall("gazebo/joint"), *robot.findall("loop_joint")]:
        raise UserError(f"The joint '{joint.get('name')}' closes a loop. {CLOSED_LINKAGE}")


def _number(element: Element | None, key: str) -> float:
    """Zero stands for a figure that is absent or not finite, and is then mended or asked for."""
    if element is None or not (text := element.get(key, "").strip()):
        return 0.0
    try:
        value = float(text)
    except ValueError:
        raise UserError(
            f'<{element.tag} {key}="{text:.60}"> is not a number. Write it as in 5.45, in SI units.'
        ) from None
    return value if math.isfinite(value) else 0.0
