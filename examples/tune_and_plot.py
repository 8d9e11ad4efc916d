"""Tune a gait in simulation, and plot the speed of every trial to speed.png."""

from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

import pgrobot

with TemporaryDirectory() as folder:
    run = Path(folder, "run")  # give a folder of your own to keep the run
    tuned = pgrobot.tune("go2-burst", trials=300, out=run, quiet=True)
    trials = pgrobot.load_run(run).trials  # an array for each column of the log

figure = Figure()
axes = figure.subplots()
axes.plot(trials["id"], trials["speed_m_s"], ".", label="a trial (0 is a fall)")
axes.axhline(tuned.best_speed_m_s, color="black", label="the confirmed result")
axes.set(xlabel="Trial", ylabel="Speed (m/s)")
axes.legend()
figure.savefig("speed.png")
print(f"From {tuned.start_speed_m_s:.3f} to {tuned.best_speed_m_s:.3f} m/s. Wrote speed.png.")
