"""Robots that a model might turn out to be."""

import numpy as np

from pgrobot.robot.spec import Deviation, Legs
from pgrobot.simulation.model import TRUNK, RobotModel
from pgrobot.trial.records import World, draw_worlds

FITTED_SPREAD = 0.6  # of the usual, for a model that was fitted to the robot


def plausible_robots(
    robot_model: RobotModel, count: int, rng: np.random.Generator
) -> tuple[list[World], list[Deviation]]:
    """Real robots are mostly heavier, weaker, slacker and later than their models."""
    robot, spec = robot_model.robot, robot_model.spec
    base, spread = spec.fitted or Deviation(), FITTED_SPREAD if spec.fitted else 1.0

    def spanning(low: float, high: float) -> list[float]:
        """A Latin hypercube's column, drawn in towards no change."""
        shares = (rng.permutation(count) + rng.random(count)) / count
        return list((spread * (low + (high - low) * shares)).tolist())

    grips, delays = spanning(-0.25, 0.15), spanning(0, 1)
    worlds = [
        world.model_copy(
            update={
                "grip": world.grip * (1 + grip),
                "latency_s": min(0.5, world.latency_s + delay * spec.worlds.latency_s[1]),
            }
        )
        for world, grip, delay in zip(
            draw_worlds(spec.worlds, count, rng), grips, delays, strict=True
        )
    ]
    trunk_kg = float(robot_model.model.body_mass[TRUNK])
    load_kg, peak_nm = 0.2 * robot.geometry.mass_kg, float(spec.per_joint("peak_torque_nm").min())
    spans = [(-0.15, 0.05), (-0.2, 0.05), (-0.45, 0), (-0.06, 0.02), (0, 0.03), (0, 0.03)]
    spans += [(-0.05 * trunk_kg, load_kg), (-0.1, 0.1), (-0.02, 0.02), (0, 0.06)]
    deviations = []
    for strength, speed, weak, short, slack, drag, mass_kg, *shift in zip(
        *(spanning(*span) for span in spans), strict=True
    ):
        joint, leg = str(rng.choice(spec.joint_names)), str(rng.choice(list(Legs.model_fields)))
        changes = {
            "strength": base.strength * (1 + strength),
            "motor_speed": base.motor_speed * (1 + speed),
            "joint_strength": base.joint_strength | {joint: 1 + weak},
            "thigh_length": base.thigh_length | {leg: 1 + short},
            "backlash_rad": base.backlash_rad + slack,
            "joint_friction_nm": base.joint_friction_nm + drag * peak_nm,
            "added_mass_kg": base.added_mass_kg + mass_kg,
            "centre_shift_m": tuple(base.centre_shift_m + robot.leg_length_m * np.array(shift)),
        }
        deviations.append(base.model_copy(update=changes))
    return worlds, deviations
