"""Lays out a round's trials so that the gaits that are compared meet the same conditions."""

from collections.abc import Sequence

import numpy as np

from pgrobot.learn import Learner
from pgrobot.stepwise.feedback import FeedbackLearner
from pgrobot.trial.records import Course, Request, World, draw_worlds
from pgrobot.trial.scripts import with_scripts
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Order, Purpose


def lay_out(
    run: Run,
    learner: Learner | FeedbackLearner,
    round: int,
    purpose: Purpose,
    gaits: Sequence[dict[str, float]],
    traversals: int,
    course: Course,
    push_m_s: float = 0.0,
    worlds_seed: int | None = None,
) -> list[Order]:
    """Each gait's traversals in turn. The worlds follow from the round, or from `worlds_seed`."""
    plan, first_id = run.plan, run.asked()
    together = learner.compared_together if purpose == "search" else len(gaits)

    def worlds(count: int) -> list[World]:
        rng = np.random.default_rng([plan.seed, round, *filter(None, [worlds_seed])])
        drawn = draw_worlds(run.robot_model.spec.worlds, count, rng, push_m_s)
        return with_scripts(drawn, course, run.robot_model.robot, rng)

    placements = plan.venue.place(len(gaits), traversals, together, course, worlds)
    keep_trace = not plan.venue.is_repeatable or purpose in ("start", "confirm")
    keep_trace |= purpose == "search" and plan.learns_feedback
    return [
        Order(
            round=round,
            slot=place // traversals,
            team=placement.team,
            purpose=purpose,
            request=Request(
                id=first_id + place,
                parameters=gaits[place // traversals],
                keep_trace=keep_trace,
                exploring=plan.venue.in_real_time and purpose != "start",
                course=placement.course,
                world=placement.world,
            ),
        )
        for place, placement in enumerate(placements)
    ]


def lay_out_contest(
    run: Run,
    learner: Learner | FeedbackLearner,
    round: int,
    finalist: dict[str, float],
    traversals: int,
    rivals: int,
) -> list[Order]:
    """A finalist's traversals, of which the first `rivals` each pair with one of the start's."""
    plan, first_id = run.plan, run.asked()
    orders = lay_out(
        run, learner, round, "confirm", [finalist], traversals, plan.confirm_course, 0.0, first_id
    )
    orders = [order.model_copy(update={"team": first_id + order.team}) for order in orders]
    of_start = {
        "parameters": plan.start,
        "keep_trace": not plan.venue.is_repeatable,
        "exploring": False,
    }
    return (
        orders
        + [
            Order(
                round=round,
                slot=1 if order.team % 2 else -1,  # a robot walks the lower slot first: AB, BA, AB
                team=order.team,
                purpose="reference",
                request=order.request.model_copy(
                    update=of_start | {"id": order.request.id + traversals}
                ),
            )
            for order in orders[:rivals]
        ]
    )


def lay_out_turns(
    run: Run,
    learner: Learner | FeedbackLearner,
    round: int,
    gait: dict[str, float],
    courses: Sequence[Course],
) -> list[Order]:
    """One gait on each of the courses, in simulation."""
    count = run.plan.budget.turn_trials
    orders = lay_out(run, learner, round, "turn", [gait] * len(courses), count, courses[0])
    return [
        order.model_copy(
            update={"request": order.request.model_copy(update={"course": courses[order.slot]})}
        )
        for order in orders
    ]


def start_check(run: Run, round: int) -> Order:
    """One more walk of the starting gait on a robot, to see whether anything can be measured."""
    plan, trial_id = run.plan, run.asked()
    request = Request(
        id=trial_id, parameters=plan.start, course=plan.confirm_course, keep_trace=True
    )
    return Order(round=round, slot=-trial_id, team=-trial_id, purpose="reference", request=request)
