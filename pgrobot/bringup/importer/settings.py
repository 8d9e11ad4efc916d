"""The text of an imported robot's `robot.toml` and its two configs."""

from collections.abc import Mapping, Sequence
from textwrap import wrap

import tomlkit

from pgrobot.bringup.importer.notes import Notes
from pgrobot.bringup.importer.search import bounds_for, stages_for, trials_for
from pgrobot.robot.geometry import Robot
from pgrobot.robot.spec import SPEC_FILE, Motor, RobotSpec

# The text of `tune.toml`. The family's defaults scale themselves to the robot.
DRIVE_TOML = f"""\
# A gait that stands, walks and turns as commanded. Every key is explained in docs/config.md.
robot = "{SPEC_FILE}"
family = "drive"
"""


def group_motors(joints: Sequence[str], motors: Sequence[Motor]) -> dict[str, Motor]:
    """One entry for each kind of motor. The commonest needs no list of joints."""
    kinds = sorted(dict.fromkeys(motors), key=motors.count, reverse=True)
    roles = ("shoulder", "hip", "knee")[-len(joints) // 4 :]
    grouped = {"legs": kinds[0]}
    for kind in kinds[1:]:
        its = tuple(joint for joint, motor in zip(joints, motors, strict=True) if motor == kind)
        role = roles[motors.index(kind) % len(roles)]
        name = role if role not in grouped else f"{role}_{len(grouped)}"
        grouped[name] = kind.model_copy(update={"joints": its})
    return grouped


def robot_toml(spec: RobotSpec, origin: str, notes: Notes) -> str:
    """The text of `robot.toml`."""
    values = spec.model_dump(mode="json", exclude_unset=True)
    legs = [f"{name} = {_inline(leg)}" for name, leg in values["legs"].items()]
    motors = [
        f"[motors.{name}]\n{tomlkit.dumps(motor.model_dump(mode='json', exclude_defaults=True))}"
        for name, motor in spec.motors.items()
    ]
    lines = [
        _comment(f"Imported from {origin}. Every key is explained in docs/robots.md."),
        *(_comment(f"CHECK: {warning}") for warning in notes.warnings),
        tomlkit.dumps({"format": spec.format, "name": spec.name, "model": spec.model}),
        "# Joints are listed from the trunk outward, with the file's own zeros and directions.",
        "[legs]",
        *legs,
        "\n# With no `joints` key, a motor drives every joint that no other lists.",
        *motors,
        "# ESTIMATES. Where gains can be set, add max_stiffness_nm_rad and max_damping_nm_s_rad,",
        "# and they are tuned too.",
        tomlkit.dumps({"control": values["control"]}),
        "# Scaled to the length of the legs.",
        tomlkit.dumps({"physics": values["physics"]}),
        "# ESTIMATES of what the robot may meet. Each trial draws from these ranges.",
        tomlkit.dumps({"worlds": spec.worlds.model_dump(mode="json", exclude={"sensor_noise"})}),
    ]
    return "\n".join(lines)


def trot_toml(robot: Robot, starts: Mapping[str, float]) -> str:
    """The text of `trot.toml`. `starts` are the parameters that differ from the default gait."""
    changes = bounds_for(robot)
    for name, start in starts.items():
        changes[name] = {"start": start, **changes.get(name, {})}
    lines = [
        "# A trot at one speed, straight ahead. Every key is explained in docs/config.md.",
        f'robot = "{SPEC_FILE}"',
        f"trials = {trials_for(robot)}  # all told, confirmations included\n",
        "# Short trials find the fast region. Longer ones with a shove each second then move the",
        "# gait back from the edge of a fall, and fine physics off a coarse step's errors.",
        "[search]",
        "stages = [",
        *(f"    {_inline(stage)}," for stage in stages_for(robot)),
        "]\n",
        "# Scaled to the legs and motors, as are the starts and bounds that are not given here.",
        "[parameters]",
        *(f"{name} = {_inline(change)}" for name, change in changes.items()),
        "",
    ]
    return "\n".join(lines)


def _inline(values: Mapping[str, object]) -> str:
    table = tomlkit.inline_table()
    table.update(values)
    return f"{{ {table.as_string()[1:-1]} }}"


def _comment(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return "\n".join(f"# {line}" for line in wrap(printable, 98, break_on_hyphens=False))
