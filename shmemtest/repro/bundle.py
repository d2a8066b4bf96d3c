"""Generates a stand-alone program from a case, tries it, and writes it with a bug report."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from shmemtest import __version__
from shmemtest.backends.base import Backend, Job, Library, Progress, stack_text
from shmemtest.backends.mailbox import Footprint
from shmemtest.backends.recipe import GpuSyntax, PythonSyntax, Recipe, SimulatorSyntax
from shmemtest.backends.variables import recorded
from shmemtest.errors import Unsupported
from shmemtest.execute.options import RunOptions
from shmemtest.plan.data import PlanData
from shmemtest.plan.rules import RULES
from shmemtest.redaction import looks_secret
from shmemtest.repro import focus as focusing
from shmemtest.repro import wording
from shmemtest.repro.cutting import cut
from shmemtest.repro.environment import NeededVariables, minimise_environment
from shmemtest.repro.focus import Focus
from shmemtest.repro.folder import SIGNATURE, write_folder
from shmemtest.repro.gpu_program import GpuProgram
from shmemtest.repro.installation import Commands
from shmemtest.repro.languages import in_language, snippet_program
from shmemtest.repro.plain_data import simplify
from shmemtest.repro.program import Program
from shmemtest.repro.pruning import pruned
from shmemtest.repro.python_program import PythonProgram, python_comment
from shmemtest.repro.script import ScriptRun, by_hand, script, source_name, staged
from shmemtest.repro.shrink import Finding, attempts
from shmemtest.repro.simulator_program import SimulatorProgram
from shmemtest.repro.text import TEMPLATES, comment
from shmemtest.repro.usage import Unprintable
from shmemtest.templates import render
from shmemtest.text import counted, printable, without_folders

_TIMED_ITERATIONS = 100
_MORE_ROUNDS, _MOST_ROUNDS = 40, 100_000  # a factor from one program to the next, and the limit
_LOOP_SECONDS = 8  # that a program's rounds should take together
_SLACK = 5  # times its expected time that a program gets before it counts as hung
_OUTPUT_LINES = 16
_ENDINGS = {
    "pass": "found nothing wrong",
    "fail": "found wrong data",
    "crash": "crashed",
    "timeout": "hung",
    "unbuilt": "did not build",
    "skipped": "was refused what it needs, and tested nothing",
    "unjudged": "printed values that it cannot judge",
    "unlaunched": "could not be launched",
    "cut": "was stopped, as it printed or built without end",
}

_ALWAYS_HOLDS = "A program that calls the library as its manual allows neither crashes nor hangs."


@dataclass
class Bundle:
    """One program for a case, with its run.sh, its README and the outcome of each trial run."""

    finding: Finding
    library: Library
    plan: PlanData
    recipe: Recipe
    timeout: float
    replan: Callable[[], PlanData]
    focus: Focus
    source: str = ""
    whole: bool = True  # it has all the steps of its case
    hasty: bool = False  # give up on it unless it fails at once, since a longer one will follow
    rounds: int = 1
    round_seconds: float = 0
    """An upper bound on the time that one more round adds."""
    unjudged: list[str] = field(default_factory=list)
    """Rules for which the program only prints what it saw."""
    trials: list[ScriptRun] = field(default_factory=list)
    needed_variables: NeededVariables = field(default_factory=NeededVariables)
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables of `--env`. run.sh sets these, but asks for any that may be secret."""
    doubt: str = ""
    """Why the library may not be at fault."""

    @classmethod
    def of(
        cls,
        finding: Finding,
        backend: Backend,
        library: Library,
        options: RunOptions,
        doubt: str = "",
    ) -> "Bundle":
        """A program with all the steps of the case. Raises `Unprintable` if it can have none."""
        case, iterations = finding.case, options.iterations or _TIMED_ITERATIONS
        replan = partial(case.plan, library.contract, options.seed, iterations)
        plan = replan()
        job = Job(case.pes, Footprint(**plan.sizes), plan.startup, Path(), options.seed)
        recipe = backend.recipe(job)
        if recipe is None:
            raise Unprintable(f"backend {backend.name} has no stand-alone form")
        if recipe.foreign:  # the program is for another library, so it is not run here
            plan = _foreign_plan(finding, recipe, options.seed, iterations)
        recipe, env = in_language(recipe, plan), backend.settings.env
        told = backend.inherited | backend.with_env(recipe.environment, plan.startup)
        secrets = {n for n, v in (backend.inherited | dict(env)).items() if looks_secret(n, v)}
        recipe = recipe._replace(environment={n: v for n, v in told.items() if n not in secrets})
        focus = focusing.bearing_on(plan, finding.result)
        bundle = cls(finding, library, plan, recipe, options.timeout, replan, focus, env=env)
        bundle.doubt = doubt
        bundle._generate_source(focus)
        return bundle

    def shorter(self) -> Iterator["Bundle"]:
        """Yields programs with only the failing check and the steps that it needs, shortest first.

        Each is as legal as the case, but only a trial can tell whether it still fails.
        """
        result, steady = self.finding.result, not self.finding.intermittent
        if self.recipe.foreign or self.plan.snippet or not (failure := result.failure):
            return
        sources = {self.source}
        for plain in (True, False) if steady else (True,):
            plan = self.replan()
            focus = focusing.failing_check(plan, result, steady=steady)
            if plain and steady:  # it may end holding a lock, so it is never put in a loop
                plan = cut(plan, focus, failure)
            plan = pruned(plan, focus, failure)
            if plain:
                idle = simplify(plan, focus, runs=not result.unbuilt)
                plan = pruned(plan, focus, failure, idle)
            bundle = replace(self, plan=plan, focus=focus, whole=False, hasty=plain and steady)
            bundle._generate_source(focus)
            if bundle.source not in sources:
                sources.add(bundle.source)
                yield bundle

    @property
    def filename(self) -> str:
        return source_name(self.recipe)

    @property
    def matches(self) -> int:
        """The number of trials that failed as the case did, or passed as it did."""
        return sum(trial.matches(self.finding.result) for trial in self.trials)

    def verify(self, tries: int | None, progress: Progress) -> None:
        """Builds and runs the program. If it seldom shows the failure, tries more thorough ones.

        The bundle ends up with the version that failed most often, also after an interrupt.
        """
        if self.recipe.foreign:
            return
        self._try(tries, progress)
        best = replace(self)
        try:
            for focus in self._further_focuses():
                often = 0.5 if self.finding.result.status == "timeout" else 0.75  # hangs are slow
                enough = best.matches >= often * len(best.trials)
                if enough or self._is_hopeless() or (best.matches and focus.guarded):
                    break
                self._generate_source(focus)
                self._try(tries, progress)
                if self.matches * len(best.trials) > best.matches * len(self.trials):
                    best = replace(self)
        except Unprintable:  # more checks need more data; the programs so far still stand
            pass
        finally:
            vars(self).update(vars(best))

    def find_needed_variables(self, progress: Progress) -> None:
        """Finds which of this shell's variables the failure needs, since a reader has others."""
        result = self.finding.result
        if not self.matches or not self.finding.failures or result.unbuilt:
            return
        with staged(self.program_files()) as run:

            def shown(environment: Mapping[str, str]) -> ScriptRun:
                progress("trying the program in a cleaned environment", 0, 1)
                return run({**environment, **self._trial_variables})

            self.needed_variables = minimise_environment(
                shown,
                lambda trial: trial.matches(result),
                [*self.recipe.environment, *self.env],
                len(self.trials) / self.matches,
            )

    def _further_focuses(self) -> Iterator[Focus]:
        """Yields the same checks with ever more rounds, and then all checks with guard bytes.

        Each program's time tells how many rounds the next can afford.
        """
        if self.unjudged or self.hasty or not self.finding.failures:
            return
        once = self._seconds() or self.finding.seconds
        self.round_seconds = once / _SLACK  # a guess: most of a launch is start-up
        rounds = min(_MORE_ROUNDS, int(_SLACK * _LOOP_SECONDS / max(once, 0.1)))
        while rounds >= 2 * self.rounds and not self.plan.startup.alone:
            yield self.focus._replace(rounds=_rounded(rounds))
            if not (seconds := self._seconds()):
                break
            self.round_seconds = max(seconds - once, seconds / _SLACK) / self.rounds
            affordable = int(_LOOP_SECONDS / self.round_seconds)
            rounds = min(_MORE_ROUNDS * self.rounds, _MOST_ROUNDS, affordable)
        if self.whole:
            yield focusing.everything(self.plan, guards=True)._replace(rounds=self.rounds)

    def _seconds(self) -> float:
        """Returns the time of the longest trial that went through all rounds, or zero."""
        return max((trial.seconds for trial in self.trials if trial.status in (0, 1)), default=0)

    def _is_hopeless(self) -> bool:
        """Whether the last trial went wrong unlike the case. Only a race may do so by chance."""
        outcome = self.trials[-1].outcome
        if self.matches or outcome in ("pass", "unjudged"):
            return False
        return outcome in ("unbuilt", "cut") or not self.finding.intermittent

    def _try(self, tries: int | None, progress: Progress) -> None:
        self.trials = []
        activity = "trying the program"
        if self.rounds > 1:
            activity += f" with {self.rounds:,} rounds"
        with staged(self.program_files()) as run:
            for number in attempts(tries, lambda: self.matches):
                progress(activity, number - 1, tries or number)
                self.trials.append(run({**os.environ, **self._trial_variables}))
                certain = self.matches and not self.finding.intermittent
                given_up = not self.matches and (self.unjudged or (self.hasty and number > 1))
                if certain or given_up or self._is_hopeless():
                    break

    def _generate_source(self, focus: Focus) -> None:
        syntax, result = self.recipe.syntax, self.finding.result
        if self.plan.snippet:
            heading = self._heading([f"{self._title}.", result.message])
            self.source = snippet_program(self.plan.snippet, heading)
            return
        if isinstance(syntax, PythonSyntax):
            written = PythonProgram(self.plan, syntax, focus)
            self.unjudged, self.rounds, code = written.unjudged, focus.rounds, written.text()
            self.source = "\n".join([*python_comment(self._heading([f"{self._title}."])), code])
            return
        if isinstance(syntax, GpuSyntax):
            program: Program = GpuProgram(self.plan, syntax, focus)
        elif isinstance(syntax, SimulatorSyntax):
            program = SimulatorProgram(self.plan, syntax, focus)
        else:
            program = Program(self.plan, syntax, focus)
        self.unjudged, self.rounds, code = program.unjudged, focus.rounds, program.text()
        heading = self._heading(wording.opening(self._title, result, program))
        self.source = "\n".join([*comment(heading), code])

    def _heading(self, opening: list[str]) -> list[str]:
        origin = f"{SIGNATURE} from case {self.finding.result.id}"
        return [*opening, self.doubt, self._rule, self._caveat, origin]

    @property
    def _variables(self) -> dict[str, str | None]:
        """The variables for run.sh beyond the recipe's. None stands for a secret value."""
        asked = dict.fromkeys(name for name in self.env if name not in self.recipe.environment)
        return {**asked, **dict.fromkeys(self._commands.secrets), **self.needed_variables.values}

    @property
    def _trial_variables(self) -> dict[str, str]:
        """What a reader of run.sh must set, and a trial is given."""
        return {**self._commands.here, **self._commands.secrets, **self.env}

    @property
    def _commands(self) -> Commands:
        return Commands(self.recipe, self.env)

    def program_files(self) -> dict[str, str]:
        seconds = self.timeout + 3 * self.finding.seconds
        seconds += _SLACK * (self.rounds - 1) * self.round_seconds
        run = script(
            self.recipe, self.plan, seconds, self._variables, self.env, unjudged=bool(self.unjudged)
        )
        files = {self.filename: self.source, "run.sh": run.replace("\n", f"\n# {SIGNATURE}.\n", 1)}
        commands = self._commands
        if commands.off_path or commands.local:
            files["local.sh"] = render(
                TEMPLATES / "local.sh.j2",
                signature=SIGNATURE,
                paths={name: shlex.quote(path) for name, path in commands.off_path.items()},
                environment=commands.local,
            )
        return files

    def write(self, folder: Path, command: str) -> None:
        write_folder(folder, self.program_files() | {"README.md": self._readme(command)})

    @property
    def verdict(self) -> str:
        """A sentence on what the trials showed. It claims nothing that was not seen."""
        if self.recipe.foreign:
            return (
                "The program is for an OpenSHMEM 1.5 library, and has not been built or run: "
                "the reference library has no C interface."
            )
        if not self.trials:
            return "The program is untried: shmemtest was interrupted before it had run."
        failed, last = self.finding.failures, self._telling_trial
        ending = f"it {_ENDINGS[last.outcome]}"
        if last.status is not None:
            ending += f" (exit status {last.status})"
        if not failed:
            return f"The program was built and run: {ending}."
        if last.outcome == "unjudged":
            return f"The program was built and run: {ending}. Judge them by the rule."
        runs = counted(len(self.trials), "run")
        if self.matches:
            return f"The program reproduces the failure, in {self.matches} of {runs}: {ending}."
        alike = sum(trial.outcome == last.outcome for trial in self.trials)
        runs = f"{alike} of {runs}" if alike < len(self.trials) else runs
        return f"The program does NOT reproduce the failure: in {runs}, {ending}."

    @property
    def _telling_trial(self) -> ScriptRun:
        """The trial to quote: one that ended as the case did, or else one that went wrong."""
        result = self.finding.result
        return max(self.trials, key=lambda t: (t.matches(result), t.status == 1, t.status != 0))

    @property
    def output(self) -> str:
        """The start of what the program printed."""
        lines = self._telling_trial.output.splitlines() if self.trials else []
        kept = [line.rstrip() for line in lines if line.strip(" -=\t")]
        if len(kept) > _OUTPUT_LINES:
            kept[_OUTPUT_LINES:] = ["..."]
        return printable("\n".join(kept))

    @property
    def _title(self) -> str:
        return wording.title(self.finding.result, self.library, self.plan)

    @property
    def _rule(self) -> str:
        """The rule that was broken, or the tester's summary if the case passed."""
        passed = self.finding.result.status == "pass"
        return self.finding.case.tester.summary if passed else wording.rule(self.finding.result)

    @property
    def _caveat(self) -> str:
        if not self.unjudged:
            return ""
        rules = " ".join(RULES[rule].text for rule in self.unjudged)
        return f"The program prints some values without judging them. They must meet this: {rules}"

    def _readme(self, command: str) -> str:
        finding, result, library = self.finding, self.finding.result, self.library
        facts = {
            "Library": wording.library_name(library),
            "Stack": stack_text(library.stack),
            "Settings": " ".join(f"{n}={v}" for n, v in recorded(self.env).items()),
            "Device": library.device,
            "Routines": ", ".join(result.routines),
            "PEs": str(result.pes),
            "Case": result.id,
            "Labels": ", ".join(result.labels),
            "Fails": f"in {finding.rate}",
        }
        caveats = (
            self.needed_variables.warning,
            self._caveat,
            library.caveat,
        )
        return render(
            TEMPLATES / "README.md.j2",
            title=_escaped(self._title),
            facts={name: _escaped(text) for name, text in facts.items()},
            doubt=_escaped(self.doubt),
            rule=_escaped(self._rule or _ALWAYS_HOLDS),
            seen=printable("\n".join((result.message, *result.details))).strip(),
            by_hand=printable(by_hand(self.recipe, self.plan.pes, self._variables, self.env)),
            tools={name: _escaped(tool) for name, tool in self._commands.tools.items()},
            homes=self._commands.homes,
            local="local.sh" in self.program_files(),
            verdict=self.verdict,
            output=self.output,
            caveat=_escaped(" ".join(caveats)),
            filename=self.filename,
            source=self.source,
            signature=SIGNATURE,
            version=__version__,
            command=without_folders(printable(command)).replace("\n", "\n    "),
        )


def _rounded(number: int) -> int:
    """Rounds down to one significant digit."""
    return number - number % int(10 ** (len(str(number)) - 1))


def _foreign_plan(finding: Finding, recipe: Recipe, seed: int, iterations: int) -> PlanData:
    """Plans the case for OpenSHMEM 1.5, and refuses if that loses the call under test."""
    case = finding.case
    if case.level not in recipe.contract.levels:
        raise Unprintable(f"OpenSHMEM's C has no {case.level} level")
    try:
        plan = case.plan(recipe.contract, seed, iterations)
    except Unsupported as reason:
        raise Unprintable(f"it does not fit OpenSHMEM 1.5: {reason}") from None
    for routine in plan.composed:
        if case.tester.tests(routine.family):
            raise Unprintable(
                f"OpenSHMEM 1.5 has no {routine.family}; --backend openshmem composes it"
            )
    return plan


def _escaped(text: str) -> str:
    """Returns one line of Markdown that shows just this text."""
    return re.sub(r"[\\`*\[\]<>|&~]|\b_|_\b", r"\\\g<0>", " ".join(printable(text).split()))
