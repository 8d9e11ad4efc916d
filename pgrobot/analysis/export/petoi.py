"""A gait as a Petoi skill: the serial command, or an array for the firmware's skill list."""

from pgrobot.drivers.petoi_skill import command

HEAD, JOINTS = 4, 8


def skill_file(skill: list[int], as_source: bool) -> bytes:
    """The bytes of the serial command, or with `as_source` those of a C array."""
    if not as_source:
        return command("K", skill)
    rows = [skill[:HEAD], *(skill[at : at + JOINTS] for at in range(HEAD, len(skill), JOINTS))]
    lines = ["".join(f"{number:4}," for number in row) for row in rows]
    return "\n".join(["const int8_t tunedF[] PROGMEM = {", *lines, "};\n"]).encode()
