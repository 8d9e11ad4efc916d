"""The `controller` command, which walks an optimizer's trials."""

import argparse
import os
import sys
from contextlib import ExitStack

from pgrobot.cli.common import Answer, Commands, add_command, add_keys_option, count

# Simulation fills every core, and must give way to a robot that this computer keeps alive.
SIMULATION_NICENESS = 5


def register(commands: Commands) -> None:
    """Add `controller` to the command line."""
    parser = add_command(
        commands, "controller", _run, "walk an optimizer's trials until its run ends"
    )
    parser.add_argument("address", metavar="ADDR", help="where the optimizer listens")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--bridge", metavar="ADDR", help="walk them on that robot")
    where.add_argument("--config", metavar="CONFIG", help="walk them with its [external] table")
    where.add_argument("--cluster", metavar="ADDR", help="simulate them on that Dask cluster")
    where.add_argument("--threads", type=count(1, 1024), default=0, metavar="N", help="(all cores)")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    add_keys_option(parser)


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.bridge.link.sockets import connect
    from pgrobot.tuning.controller.loop import Controller, Station
    from pgrobot.tuning.messages import MAX_MESSAGE_BYTES

    with ExitStack() as stack:
        station: Station
        if options.bridge:
            from pgrobot.tuning.controller.physical import PhysicalStation
            from pgrobot.tuning.keyboard import has_keyboard, watching_keys

            # The parent of a child has the keyboard, and passes the meter's keys on.
            station = PhysicalStation(options.bridge, options.keys, options.child or has_keyboard())
            if not options.child:
                stack.enter_context(watching_keys([options.bridge], options.keys, station.press))
        elif options.cluster:
            from pgrobot.tuning.controller.cluster import ClusterStation

            station = ClusterStation(options.cluster)
        elif options.config:
            from pgrobot.tuning.controller.external import ExternalStation

            station = ExternalStation(options.config)
        else:
            from pgrobot.tuning.controller.simulated import SimulatedStation

            os.nice(SIMULATION_NICENESS)
            station = SimulatedStation(options.threads)
        socket = stack.enter_context(connect(options.address, options.keys, MAX_MESSAGE_BYTES))
        controller = Controller(socket, station, sys.stdin.fileno() if options.child else None)
        controller.serve()
    return Answer({"trials": controller.trials}, f"Walked {controller.trials} trials.")
