"""What every gait family must do, ours and a user's."""

import numpy as np
import pytest
from helpers import ROOT, model_of

from pgrobot import GaitPlayer, UserError, plugins
from pgrobot.gait.families import FAMILIES, FamilyChoice
from pgrobot.gait.limits import GaitLimits
from pgrobot.simulation.simulator import Simulator
from pgrobot.trial.records import Course, Request
from pgrobot.trust import trust

OWN = ROOT / "examples" / "own_family.py"


@pytest.fixture(params=[*FAMILIES, "sine-trot"])
def fitted(request):
    def fitted_to(robot, **settings):
        choice = FamilyChoice(name=request.param, plugin=str(trust(OWN)), **settings)
        return choice.fitted_to(model_of(robot).robot)

    yield fitted_to
    plugins.use(None)


def drawn(family, count):
    rng = np.random.default_rng(0)
    bounds = family.parameters().items()
    return [{name: rng.uniform(p.low, p.high) for name, p in bounds} for _ in range(count)]


@pytest.mark.parametrize("robot", ["go2", "servodog"])
def test_the_start_walks_forward(fitted, robot):
    family = fitted(robot)
    course = Course(run_up_s=family.ramp_s, measure_s=2, step_s=None)
    request = Request(id=0, parameters=family.start(), course=course)
    ((walked,),) = Simulator(model_of(robot), family).batches([request])
    assert walked.result.speed_m_s > 0.2 * family.robot.leg_length_m


def test_its_own_bounds_are_possible_and_a_slip_of_units_is_not(fitted):
    family = fitted("go2")
    parameters = family.parameters() | family.further_parameters()
    assert {name: family.checked(name, each) for name, each in parameters.items()} == parameters
    length = next(name for name in parameters if name.endswith("_m"))
    with pytest.raises(UserError, match="Units are SI"):
        family.checked(length, parameters[length].model_copy(update={"high": 80.0}))


def test_a_gait_depends_on_its_own_parameters_alone(fitted):
    family = fitted("servodog")
    values = drawn(family, 5)
    assert family.compile(values)[3].model_dump() == family.compile(values[3:4])[0].model_dump()


@pytest.mark.parametrize("robot", ["go2", "servodog"])
def test_within_limits_a_bridge_takes_every_gait(fitted, robot):
    family = fitted(robot, within_limits=True)
    limits = GaitLimits(family.robot)
    assert not any(limits.broken_by(gait) for gait in family.compile(drawn(family, 12)))


def test_its_file_plays_and_halts_with_no_plug_in(fitted, tmp_path):
    family = fitted("servodog")
    family.compile([family.start()])[0].save(tmp_path / "gait.json")
    plugins.use(None)
    player = GaitPlayer.load(tmp_path / "gait.json")
    assert np.ptp([player.step() for _ in range(300)], axis=0).max() > 0.1
    player.halt(0.3)
    targets = [player.step() for _ in range(200)]
    assert player.halted and targets[-1] == pytest.approx(player.stand, abs=1e-6)
