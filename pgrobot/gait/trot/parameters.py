"""The trot's parameters, with a start and bounds that scale with the robot."""

from pgrobot.errors import UserError
from pgrobot.gait.parameters import Parameter
from pgrobot.gait.trot.paths import PATTERNS
from pgrobot.robot.geometry import Robot


def trot_parameters(robot: Robot, backward: bool = False) -> dict[str, Parameter]:
    """Kohl and Stone's twelve parameters, then the gains. x and y move the feet from the stand."""
    leg, beat = robot.leg_length_m, robot.time_scale_s
    control = robot.spec.control
    # A brisk walk, or the most that slow motors manage with half their speed in hand.
    slowest_rad_s = robot.spec.per_joint("top_speed_rad_s").min()
    period = max(1.7 * beat, 2.4 / slowest_rad_s)
    table: dict[str, tuple[float, float, float]] = {}
    for end, legs in (("front", slice(0, 2)), ("rear", slice(2, 4))):
        height = robot.stand_heights_m[legs].mean()
        table[f"{end}_lift_m"] = (0.15 * leg, 0.02 * leg, 0.3 * leg)
        table[f"{end}_x_m"] = (0.0, -0.4 * leg, 0.3 * leg)
        table[f"{end}_y_m"] = (0.0, -0.2 * leg, 0.25 * leg)
        table[f"{end}_height_m"] = (
            height,
            height - min(0.35 * leg, 0.6 * height),
            height + 0.2 * leg,
        )
    table["stride_m"] = (0.3 * leg, 0.0, 1.3 * leg)
    table["skew"] = (0.0, -0.05, 0.05)
    table["period_s"] = (period, min(0.5 * beat, 0.25 * period), 1.3 * period)
    table["ground_share"] = (0.5, 0.25, 0.75)
    table["heading_gain_per_s"] = (0.4 / beat, 0.1 / beat, 1.2 / beat)
    table["turn_damping"] = (0.1, 0.0, 0.8)
    table = {name: (_tidy(a), _tidy(b), _tidy(c)) for name, (a, b, c) in table.items()}
    for key, most in (
        ("stiffness_nm_rad", control.max_stiffness_nm_rad),
        ("damping_nm_s_rad", control.max_damping_nm_s_rad),
    ):
        if most is not None:
            start = min(getattr(control, key), most)
            table[key] = (start, _tidy(0.3 * start), most)
    if backward:
        for key in ("stride_m", "front_x_m", "rear_x_m"):
            start, low, high = table[key]
            table[key] = (0 - start, 0 - high, 0 - low)
    if robot.stand_rad.shape[1] == 2:  # such legs cannot move a foot sideways at will
        for key in ("front_y_m", "rear_y_m", "skew"):
            del table[key]
    return {
        name: Parameter(start=start, low=low, high=high)
        for name, (start, low, high) in table.items()
    }


def further_parameters(robot: Robot, ramp_s: float) -> dict[str, Parameter]:
    """Those that a config may add by naming them. At their starts, the gait is still the trot."""
    leg = robot.leg_length_m
    spans = {"rear_phase": 0.5}
    for end in ("front", "rear"):
        spans |= {
            f"{end}_split": 0.5,
            f"{end}_extra_stride_m": 0.4 * leg,
            f"{end}_extra_ground_share": 0.2,
            f"{end}_stance_lead": 0.4,
            f"{end}_swing_lead": 0.5,
            f"{end}_swing_reach": 0.4,
            f"{end}_early_lift": 1.0,
            f"{end}_press_m": 0.15 * leg,
            f"{end}_push_off_m": 0.15 * leg,
        }
    return {
        "pattern": Parameter(start=0, low=0, high=len(PATTERNS) - 1, whole=True),
        "ramp_s": Parameter(start=ramp_s, low=max(0.1, _tidy(0.4 * ramp_s)), high=ramp_s),
        **{name: Parameter(start=0, low=-_tidy(s), high=_tidy(s)) for name, s in spans.items()},
    }


def check_possible(name: str, parameter: Parameter, robot: Robot) -> None:
    """Refuse bounds that no gait could have, which are most often a slip of units."""
    control, reach_m = robot.spec.control, 3 * robot.leg_length_m
    least, most = {
        "period_s": (0.02, 60),
        "ground_share": (0.05, 0.95),
        "skew": (-1, 1),
        "heading_gain_per_s": (0, 100),
        "turn_damping": (0, 10),
        "stiffness_nm_rad": (1e-6, control.max_stiffness_nm_rad or 0),
        "damping_nm_s_rad": (1e-6, control.max_damping_nm_s_rad or 0),
        "pattern": (0, len(PATTERNS) - 1),
        "ramp_s": (0.1, 60),
    }.get(name, (-reach_m, reach_m) if name.endswith("_m") else (-10, 10))
    if parameter.low < least or parameter.high > most:
        raise UserError(
            f"parameters.{name}: the bounds [{parameter.low:g}, {parameter.high:g}] must lie "
            f"within [{least:.3g}, {most:.3g}] on this robot. Units are SI."
        )


def default_ramp_s(robot: Robot) -> float:
    """Long enough to reach a sprint without slipping."""
    return round(12 * robot.time_scale_s, 1)


def _tidy(value: float) -> float:
    return float(f"{value:.3g}")
