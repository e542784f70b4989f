"""Time one job done by aimed and by its peers, in turns, and note peak memory."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PEERS = Path(__file__).parent / "peers"

# A small go-between starts each process: Linux counts a parent's memory in its child's peak.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

SECONDS_PER_CASE = 3
MOST_ROUNDS = 25

# A quicker call is repeated, or the time would be mostly that of waking the processor.
SHORTEST_TURN = 0.05


@dataclass(frozen=True)
class Processes:
    """Whole processes, run one after another in a fresh folder."""

    commands: tuple[list[str], ...]

    def __add__(self, other):
        return Processes(self.commands + other.commands)

    def run(self):
        """Return the seconds taken and the largest process's peak bytes."""
        seconds = peak = 0
        with tempfile.TemporaryDirectory() as folder:
            for command in self.commands:
                launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
                done = subprocess.run(launch, cwd=folder, capture_output=True, text=True)
                if done.returncode:
                    raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
                taken, resident = done.stdout.split()
                seconds += float(taken)
                peak = max(peak, int(resident) * (1 if sys.platform == "darwin" else 1024))
        return seconds, peak


def aimed(*arguments):
    return Processes(([str(Path(sys.executable).with_name("aimed")), *map(str, arguments)],))


def script(path, *arguments):
    """A peer's script, named relative to `peers/`."""
    return Processes(([sys.executable, str(PEERS / path), *map(str, arguments)],))


Job = Processes | Callable[[], object]


@dataclass(frozen=True)
class Race:
    """Our way of doing a job, and the peers' ways by name."""

    ours: Job
    peers: dict[str, Job]


@dataclass(frozen=True)
class Outcome:
    seconds: float
    peak_bytes: int
    peer: str
    peer_seconds: float


CASES: dict[str, Callable[..., Race]] = {}


def case(name):
    """Register a function that takes the `Data` and sets up a `Race`."""

    def register(set_up):
        CASES[name] = set_up
        return set_up

    return register


def measure(race):
    """Return each side's best time over rounds in which they take turns."""
    # The traced call doubles as the warm-up, which lazy imports need.
    peak = 0 if isinstance(race.ours, Processes) else _traced_peak(race.ours)
    jobs = {None: race.ours, **race.peers}
    best = dict.fromkeys(jobs, float("inf"))
    deadline = time.perf_counter() + SECONDS_PER_CASE
    for finished in range(1, MOST_ROUNDS + 1):
        for name, job in jobs.items():
            seconds, resident = job.run() if isinstance(job, Processes) else (_timed(job), 0)
            best[name] = min(best[name], seconds)
            peak = max(peak, resident) if name is None else peak
        overrun = time.perf_counter() - deadline
        if overrun > (0 if finished >= 3 else 4 * SECONDS_PER_CASE):
            break
    fastest = min(race.peers, key=best.get)
    return Outcome(best[None], peak, fastest, best[fastest])


def _timed(function):
    # Lets the other side's idle BLAS threads stop spinning.
    time.sleep(0.1)
    times = []
    while sum(times) < SHORTEST_TURN:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def _traced_peak(function):
    tracemalloc.start()
    function()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak
