"""A run's parameters: the family's, as the config and a starting gait change them."""

from pgrobot.errors import UserError, suggest
from pgrobot.files import validate
from pgrobot.gait.compiled import Gait
from pgrobot.gait.family import Family
from pgrobot.gait.feedback import is_learned
from pgrobot.gait.parameters import Parameter
from pgrobot.tuning.config.file import Config, ParameterChange


def tuned_parameters(
    config: Config, family: Family, start_from: Gait | None
) -> dict[str, Parameter]:
    """The family's own, and the further ones that the config or the starting gait names.

    Raises UserError for an unknown name, impossible bounds, or a gait of another robot.
    """
    usual = family.parameters(backward=config.objective.sign < 0)
    known = usual | family.further_parameters()
    named = [*config.parameters, *config.search.further]
    for name in named:
        if name not in known:
            raise UserError(f"parameters: unknown key '{name}'. {suggest(name, known)}")
    if start_from:
        start_from.check_fits(family.robot.spec)
    given = start_from.parameters if start_from else {}
    parameters = {}
    for name, default in known.items():
        if not any(name in names for names in (usual, named, given)):
            continue
        change = config.parameters.get(name, ParameterChange())
        values = default.model_dump() | change.model_dump(exclude_none=True, exclude={"frozen"})
        if values["low"] > values["high"]:
            raise UserError(
                f"parameters.{name}: low, {values['low']}, is above high, {values['high']}."
            )
        if name in given:
            values["start"] = given[name]
            if name in family.stretched and (change.high is None or config.within_limits):
                values["high"] = max(values["high"], given[name])
            if name in family.shrunk and change.low is None:
                values["low"] = min(values["low"], given[name])
        parameter = validate(Parameter, values, f"parameters.{name}")
        parameter = parameter.frozen_at_start() if change.frozen else parameter
        parameters[name] = family.checked(name, parameter)
    return parameters


def fixed_parameters(
    config: Config, family: Family, start_from: Gait | None
) -> dict[str, Parameter]:
    """The same, all frozen: feedback is learned on the gait as it is, whatever the bounds."""
    pinned = {
        name: ParameterChange(low=value, high=value)
        for name, value in (start_from.parameters if start_from else {}).items()
        if not is_learned(name)
    }
    config = config.model_copy(update={"parameters": config.parameters | pinned})
    parameters = tuned_parameters(config, family, start_from)
    return {name: parameter.frozen_at_start() for name, parameter in parameters.items()}
