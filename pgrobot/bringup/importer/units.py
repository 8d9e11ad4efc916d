"""Refuses models whose sizes or masses cannot be in metres and kilograms."""

from collections.abc import Iterable

import numpy as np

from pgrobot.bringup.importer.skeleton import NO_JOINT, Skeleton
from pgrobot.errors import UserError

SPAN_M = (0.02, 5.0)  # between the farthest joints
DENSEST_KG_M3 = 20_000  # over the cube of that span


def check_lengths(skeleton: Skeleton) -> None:
    """Raise `UserError` if the model is too large to be in metres."""
    span_m = skeleton.span_m
    if span_m > SPAN_M[1]:
        unit = "millimetres" if span_m > 60 else "millimetres, centimetres or inches"
        raise UserError(
            f"The model's joints lie {span_m:.0f} m apart, so it seems to be in {unit}. URDF and "
            "MJCF are in metres: export it again in metres."
        )
    if span_m < SPAN_M[0]:
        return
    for part in skeleton.parts:
        size_m = max((np.ptp(shape.surface_m, axis=0).max() for shape in part.shapes), default=0)
        if size_m > max(20 * span_m, 2):
            raise UserError(
                f"A shape of '{part.name}' is {size_m:.0f} m across, on a robot of {span_m:.2f} m, "
                'so it seems to be in millimetres. Give such meshes scale="0.001 0.001 0.001".'
            )


def check_mass(skeleton: Skeleton, leg_joints: Iterable[int]) -> None:
    """Raise `UserError` if the model is too small, or its mass does not suit its size."""
    span_m, mass_kg = skeleton.span_m, skeleton.mass_kg
    if span_m < SPAN_M[0]:
        raise UserError(
            f"The model's joints lie only {span_m * 1000:.2g} mm apart. URDF and MJCF are in "
            "metres: check that it was not converted from millimetres twice."
        )
    if not any(part.mass_kg for part in skeleton.carried_by(leg_joints)[NO_JOINT]):
        raise UserError("The trunk has no mass. Give each link an <inertial> with its mass in kg.")
    if mass_kg > DENSEST_KG_M3 * span_m**3:
        raise UserError(
            f"The model weighs {mass_kg:.0f} kg and its joints lie {span_m:.2f} m apart, so its "
            "masses seem to be in grams. Give them in kilograms."
        )
