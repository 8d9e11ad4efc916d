"""What the venues share in which a robot walks one trial at a time."""

from collections.abc import Callable, Sequence

from typing_extensions import override

from pgrobot.trial.records import Course, World
from pgrobot.tuning.venues.base import Placement, Venue

# Gaits that are compared go to one robot only if they are this few; else the others would idle.
MOST_FOR_ONE_ROBOT = 2


class RealTimeVenue(Venue):
    """A robot that may break, in conditions that nobody sets."""

    is_repeatable = draws_worlds = False
    in_real_time = drifts = True
    can_test_turns = False  # a turn would leave the runway, and its limit is found by falling

    @override
    def place(
        self,
        gaits: int,
        traversals: int,
        together: int,
        course: Course,
        draw_worlds: Callable[[int], Sequence[World]],
    ) -> list[Placement]:
        courses = [course.model_copy(update={"homeward": way}) for way in self.directions]
        together = together if together <= MOST_FOR_ONE_ROBOT else 1
        return [
            Placement(
                slot // together * traversals + n // len(courses), courses[n % len(courses)], None
            )
            for slot in range(gaits)
            for n in range(traversals)
        ]
