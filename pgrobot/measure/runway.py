"""Where the robot is on its runway, and how to steer it there."""

import math
import time

from pgrobot.measure.feed import PoseFeed
from pgrobot.measure.meter import Abort
from pgrobot.measure.pose import Pose

LOST_AFTER_S = 0.5
HIDDEN_FOR_S = 2.0  # longer than blur, or someone who walks past, would hide a tag
TAG_UNSEEN = "does not see the robot's tag"
HEADING_GAIN_PER_S = 1.5
MAX_APPROACH_RAD = 0.35  # the angle at which it makes for the centre line


class Lost(Abort):
    """No pose has come for a while."""


class Runway:
    """The robot's latest pose on a runway, of which `margin_m` at each end is kept clear."""

    def __init__(self, feed: PoseFeed, length_m: float, width_m: float, margin_m: float) -> None:
        self._feed, self._length_m, self._width_m, self._margin_m = (
            feed,
            length_m,
            width_m,
            margin_m,
        )
        self.free_m = length_m - 2 * margin_m
        self.pose = Pose(0, math.nan, math.nan, math.nan)
        self._seen_s = self._moved_s = -math.inf

    def look(self) -> list[Pose]:
        """The new poses. Raises if the robot is lost or outside the fence."""
        poses = self._feed.poses()
        if any(pose[1:] != self.pose[1:] for pose in poses):
            self._moved_s = time.monotonic()
        if poses:
            self.pose, self._seen_s = poses[-1], time.monotonic()
        if time.monotonic() - self._seen_s > LOST_AFTER_S:
            trouble = self._feed.trouble.rstrip(".") or "no poses are arriving"
            raise Lost(f"the robot is not seen ({trouble})", stop=True)
        x, y = self.pose.x_m, self.pose.y_m
        if not (0 <= x <= self._length_m and abs(y) <= self._width_m / 2):
            raise Abort(
                f"the robot is outside the fence, at x = {x:.2f} m, y = {y:.2f} m", stop=True
            )
        return poses

    def is_frozen(self, striding_s: float) -> bool:
        """Whether the source only repeats an old pose, though the robot is striding."""
        return min(striding_s, time.monotonic() - self._moved_s) > LOST_AFTER_S

    def stays_hidden(self) -> bool:
        """Whether a camera that sees the floor goes on missing the robot's tag."""
        deadline_s = time.monotonic() + HIDDEN_FOR_S
        while not self._feed.poses() and TAG_UNSEEN in self._feed.trouble:
            if time.monotonic() > deadline_s:
                return True
            time.sleep(0.05)
        return False

    def room_m(self, homeward: bool) -> float:
        """The distance left to the margin at the far end, or at the start if `homeward`."""
        return (self.pose.x_m if homeward else self._length_m - self.pose.x_m) - self._margin_m

    def near_the_edge(
        self, velocity_m_s: tuple[float, float], ahead_s: float, homeward: bool
    ) -> bool:
        """Whether it is making for an end or a side, and would be in the margin by then."""
        (along, across), pose = velocity_m_s, self.pose
        # It sets off from the margin behind it, and may rock back as it does.
        grace_m = 0.0 if homeward == (along < 0) else self._margin_m / 2
        if self.room_m(homeward=along < 0) + grace_m < abs(along) * ahead_s:
            return True
        side_m = max(self._width_m / 2 - self._margin_m, self._width_m / 4)
        return across * pose.y_m > 0 and abs(pose.y_m + across * ahead_s) > side_m

    def heading_error_rad(self, homeward: bool, backward: bool) -> float:
        """The turn that would send it down the runway, and back to the centre line."""
        inward = max(-MAX_APPROACH_RAD, min(-self.pose.y_m / (self.free_m / 2), MAX_APPROACH_RAD))
        wanted = (math.pi - inward if homeward else inward) + math.pi * backward
        return math.remainder(wanted - self.pose.heading_rad, math.tau)

    def close(self) -> None:
        """Close the pose feed."""
        self._feed.close()
