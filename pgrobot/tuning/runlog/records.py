"""What a run stores, beyond requests and results."""

from typing import Any, Literal

from pgrobot.files import Record
from pgrobot.gait.compiled import VenueName
from pgrobot.gait.running import RunningFigures
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Measurement, Request, Result
from pgrobot.trial.turning import TurnLadder

# "reference" is the starting gait walked again on a robot, to show drift, or beside a finalist.
Purpose = Literal["start", "search", "reference", "select", "confirm", "turn"]

DATABASE_FILE = "run.sqlite"
CANDIDATE_FILE = "candidate.json"
ROBOT_FOLDER = "robot"
APPLICATION_ID = 0x50475242  # "PGRB"
FORMAT = 2

# That of format 1. The writer adds what each later format has.
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE updates (id INTEGER PRIMARY KEY, trials INTEGER NOT NULL, recommended TEXT NOT NULL);
CREATE TABLE trials (
    id INTEGER PRIMARY KEY,
    round INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    team INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    request TEXT NOT NULL
);
CREATE INDEX trials_by_round ON trials (round);
CREATE TABLE results (
    id INTEGER PRIMARY KEY REFERENCES trials,
    controller TEXT NOT NULL,
    finished_unix_s REAL NOT NULL,
    result TEXT NOT NULL
);
CREATE TABLE traces (id INTEGER PRIMARY KEY REFERENCES trials, npz BLOB NOT NULL);
"""


class Origin(Record):
    """What made the run."""

    pgrobot: str
    engine: str
    robot_sha256: dict[str, str]  # by file name


class Order(Record):
    """A trial that has been asked for."""

    round: int
    slot: int  # which of the round's gaits it walks; for a reference, only its place in the order
    team: int = 0  # trials that one robot should walk, so that they compare fairly
    purpose: Purpose
    request: Request


class Trial(Order):
    """A trial that has ended."""

    controller: str  # on hardware, the bridge's address
    finished_unix_s: float
    result: Result


class Update(Record):
    """Where the learner stood after an update."""

    trials: int  # asked for by then
    recommended: dict[str, float]


class Underway(Record):
    """The trials that were handed to robots. It is stored before a robot hears of them."""

    robots: dict[int, str] = {}  # by trial id


class Totals(Record):
    """Counts over the trials that have ended, and the robot time that they took."""

    trials: int = 0
    falls: int = 0
    aborts: int = 0
    walked_s: float = 0.0

    def plus(self, results: list[Result]) -> "Totals":
        """The totals with these results added."""
        return Totals(
            trials=self.trials + len(results),
            falls=self.falls + sum(result.outcome == "fell" for result in results),
            aborts=self.aborts + sum(result.outcome == "aborted" for result in results),
            walked_s=round(self.walked_s + sum(result.walked_s for result in results), 6),
        )


class Checkpoint(Record):
    """The optimizer's state, stored in one transaction with the round that it asked for."""

    round: int
    purpose: Purpose
    learner: dict[str, Any]
    finalists: list[dict[str, float]] = []  # those still in the running, the favourite first
    best_score: float | None = None
    confirmed_round: int | None = None  # once a finalist has passed, and is only to be shoved
    shoved_round: int | None = None
    first_confirm_round: int | None = None
    looks: int = 1  # how often the finalists may be tested against the start, all told
    looks_taken: int = 0
    result_round: int = 0  # once the run has settled on that round's gait; 0 is the start
    unproven_round: int | None = None  # of a finalist that led the start, but not significantly
    turns: TurnLadder | None = None


class Candidate(Record):
    """A tuned gait that stayed up and was not behind the start, but whose gain may be chance."""

    trials: int
    speed_m_s: float
    parameters: dict[str, float]


class Shoved(Record):
    """The start and the confirmed gait in the same fresh worlds, with a shove each second."""

    push_m_s: float
    trials: int  # of each
    start_falls: int
    tuned_falls: int
    start_speed_m_s: float | None  # of the trials that did not fall
    tuned_speed_m_s: float | None


class Summary(RunningFigures):
    """The end of a run. Speeds are signed: negative is backward."""

    trials: int
    falls: int
    aborts: int
    on: VenueName
    simulated_s: float
    robot_s: float  # walked behind a bridge
    objective: Objective = Objective()
    start_speed_m_s: float  # of the trials that did not fall; zero if all did
    start_trials: int | None = None
    start_falls: int = 0
    start_overloads: int = 0  # trials beyond the objective's max_load
    start_figures: Measurement | None = None  # means, likewise
    best_speed_m_s: float
    best_figures: Measurement | None = None
    spread_m_s: float  # the standard deviation between the confirming trials
    confirm_trials: int
    confirm_round: int  # the round that measured `best_speed_m_s`
    kept_start: bool
    unproven: Candidate | None = None
    steer_rad_s: float | None = None  # as in the gait file; after a run on a robot, the model's
    shoved: Shoved | None = None
    on_bounds: dict[str, Literal["low", "high"]]
    parameters: dict[str, float]
