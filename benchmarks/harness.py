"""What a case needs: running and timing commands, and comparing contenders.

A case is a function that takes a `Bench`, in a module that main.py imports:

    @case("startup")
    def startup(bench: Bench) -> None:
        '''The first line is its title.'''
        bench.build("fanout")
        bench.compare(
            Contender("flowrun", lambda: bench.flowrun("fanout")),
            Contender("true", lambda: bench.run("true"), at_most=2),
        )
"""

import importlib.util
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from results import Results, spread

ROOT = Path(__file__).resolve().parent.parent

MIB = 2**20
Word = str | int | float | Path


@dataclass(frozen=True)
class Sample:
    seconds: float
    output: str = ""
    """Standard output."""
    peak_memory: int = 0
    """The most bytes resident in the process, or in any one child that it waited for."""


@dataclass(frozen=True)
class Contender:
    name: str
    measure: Callable[[], Sample]
    work: float = 1
    """Ratios are of time per work, so a slow peer can be given less."""
    repeats: int | None = None
    """At most so many, for a slow one."""
    needs: tuple[str, ...] = ()
    """For a peer: the Python modules without which it is left out."""
    at_most: float | None = None
    """The goal for the first contender's time over this one's."""


class CommandFailed(Exception):
    pass


def judge(ratios: list[float], at_most: float | None) -> tuple[str, str, bool]:
    """Our time over another's in words, its goal, and whether that is met."""
    ratio = statistics.median(ratios)
    if (ratio if at_most is None else at_most) < 1:
        text = spread([1 / each for each in ratios], "times as fast")
    else:
        text = spread(ratios, "times as long")
    if at_most is None:
        return text, "", True
    return text, f"{max(at_most, 1 / at_most):g} times", ratio <= at_most


@dataclass
class Bench:
    folder: Path
    """Empty at first, and where commands run. The store is in it."""
    results: Results
    repeats: int | None = None
    scale: float = 1
    with_peers: bool = True

    @property
    def store(self) -> Path:
        return self.folder / "store"

    def scaled(self, size: int) -> int:
        """A workload's size, which --scale shrinks for a quick look."""
        return max(2, round(size * self.scale))

    def build(self, *targets: str) -> None:
        for target in ("flowrun", *targets):
            subprocess.run([ROOT / "scripts/build", target], check=True)

    def program(self, name: str) -> Path:
        return Path(os.environ["FLOWRUN_BUILD"], "bin", name)

    def run(
        self, *command: Word, variables: Mapping[str, str] = {}, status: int = 0
    ) -> Sample:
        """Times a whole command, which must exit with `status`."""
        words = [str(word) for word in command]
        own = {"FLOWRUN_STORE": str(self.store), "FLOWRUN_CONFIG": ""}
        output, errors = self.folder / "output", self.folder / "errors"
        # A child's peak memory starts at ours, so this lowers ours to what we hold now.
        Path("/proc/self/clear_refs").write_text("5")
        with output.open("wb") as out, errors.open("wb") as err:
            started = time.perf_counter()
            process = subprocess.Popen(
                words,
                cwd=self.folder,
                env={**os.environ, **own, **variables},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )
            _, ending, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            raise CommandFailed(
                f"{' '.join(words)} exited with {process.returncode}:\n"
                + errors.read_text(errors="replace")[-2000:]
            )
        return Sample(seconds, output.read_text(), usage.ru_maxrss * 1024)

    def flowrun(
        self, *arguments: Word, variables: Mapping[str, str] = {}, status: int = 0
    ) -> Sample:
        """As users start it: through the launcher."""
        return self.run(
            ROOT / "flowrun", *arguments, variables=variables, status=status
        )

    def python(
        self, script: str, *arguments: Word, variables: Mapping[str, str] = {}
    ) -> Sample:
        """A script of this folder, with the Python that has the peers."""
        path = ROOT / "benchmarks" / script
        return self.run(sys.executable, path, *arguments, variables=variables)

    def compare(
        self,
        *contenders: Contender,
        repeats: int = 3,
        unit: str = "",
        seconds_at_most: float | None = None,
    ) -> list[Sample]:
        """Records how the first contender does beside the others, and gives its samples.

        They take turns, and ratios are taken within a round, so that drift hits all alike.
        """
        present = [each for each in contenders if self._can_run(each)]
        samples: dict[str, list[Sample]] = {each.name: [] for each in present}
        for done in range(self.repeats or repeats):
            for each in present:
                if each.repeats is None or done < each.repeats:
                    samples[each.name].append(each.measure())

        ours = present[0]
        for each in present:
            name = f"{each.name}, {each.work:,g} {unit}" if unit else each.name
            times = [sample.seconds for sample in samples[each.name]]
            if each is ours:
                self.expect(name, times, seconds_at_most, "s")
                continue
            ratios = [
                (our.seconds / ours.work) / (theirs / each.work)
                for our, theirs in zip(samples[ours.name], times)
            ]
            verdict = judge(ratios, each.at_most)
            self.results.add(name, len(times), spread(times, "s"), *verdict)
        return samples[ours.name]

    def expect(
        self, what: str, values: list[float], at_most: float | None, unit: str
    ) -> None:
        """Records a figure, and the goal for its median if it has one."""
        met = at_most is None or statistics.median(values) <= at_most
        goal = "" if at_most is None else f"{round(at_most, 2):g} {unit}"
        self.results.add(what, len(values), spread(values, unit), "", goal, met)

    def _can_run(self, contender: Contender) -> bool:
        if contender.needs and not self.with_peers:
            return False
        lacking = [
            name for name in contender.needs if not importlib.util.find_spec(name)
        ]
        if lacking:
            print(f"  {contender.name} is left out: {lacking[0]} is not installed")
        return not lacking


Case = Callable[[Bench], None]
CASES: dict[str, Case] = {}


def case(name: str) -> Callable[[Case], Case]:
    def register(function: Case) -> Case:
        CASES[name] = function
        return function

    return register
