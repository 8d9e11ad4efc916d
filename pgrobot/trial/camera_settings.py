"""The `[hardware.camera]` table of a config."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from pgrobot.errors import UserError
from pgrobot.files import Settings

TAG_SIZE_M, FLOOR_TAG_SIZE_M = 0.12, 0.15
FLOOR_TAG_GAP_M = 0.15  # from the runway's side to a default floor tag's centre

TagId = Annotated[int, Field(ge=0, le=586)]  # all that 36h11 has
Places = dict[int, tuple[float, float]]


def parse_source(source: Any) -> int | str:
    """A webcam's number, however it is written, or else the text itself."""
    if type(source) is int and 0 <= source < 1000:
        return source
    if not isinstance(source, str) or not source.strip():
        raise UserError("the source is a webcam's number, a video file or a frame stream's address")
    number = re.fullmatch(r"(?:/dev/video)?([0-9]{1,3})", source.strip())
    return int(number[1]) if number else source


def is_stream(source: int | str) -> bool:
    """Whether the source is a network address, and not a webcam or a file."""
    return isinstance(source, str) and bool(re.fullmatch(r"\w+://.*|[^/\\]+:\d+", source.strip()))


def default_floor_tags_m(runway_m: float, width_m: float) -> Places:
    """Beside the runway's corners: near left, near right, far left, far right."""
    side_m = round(width_m / 2 + FLOOR_TAG_GAP_M, 6)
    return {1: (0, side_m), 2: (0, -side_m), 3: (runway_m, side_m), 4: (runway_m, -side_m)}


class CameraSettings(Settings):
    """Where frames come from, and the AprilTags on the robot and on the floor."""

    # A webcam's number, a video file, or the address of a frame stream.
    source: Annotated[int | str, BeforeValidator(parse_source)]
    tag_height_m: float = Field(gt=0, le=2)  # of the robot's tag above the floor, at the stand
    lens: str | None = None  # a file from `pgrobot lens`
    tag_id: TagId = 0
    tag_size_m: float = Field(TAG_SIZE_M, ge=0.02, le=1)  # the side of the black square
    floor_tag_size_m: float = Field(FLOOR_TAG_SIZE_M, ge=0.02, le=1)
    floor_tags_m: dict[TagId, tuple[float, float]] | None = None  # each centre's x and y, by id
    track_height: bool = True  # from the tag's size in each frame; else it is `tag_height_m`

    @model_validator(mode="after")
    def _tags_can_locate_a_camera(self) -> Self:
        places = self.floor_places_m(1, 1)
        if self.tag_id in places:
            raise ValueError(f"tag_id {self.tag_id} is also a floor tag's. Choose another.")
        if len(places) < 4:
            raise ValueError("floor_tags_m needs four tags or more, spread round the runway")
        return self

    def floor_places_m(self, runway_m: float, width_m: float) -> Places:
        """The x and y of each floor tag's centre, by id."""
        if self.floor_tags_m is None:
            return default_floor_tags_m(runway_m, width_m)
        return self.floor_tags_m

    def resolved(self, folder: Path) -> Self:
        """With full paths, of which the relative ones were from `folder`."""

        def full(path: str) -> str:
            return str((folder / Path(path.replace("\\", "/")).expanduser()).absolute())

        paths = {"lens": full(self.lens)} if self.lens else {}
        if isinstance(self.source, str) and not is_stream(self.source):
            paths["source"] = full(self.source)
        return self.model_copy(update=paths)
