"""What `fuzz` does."""

from secrets import randbits

from shmemtest.backends.base import Backend, Library
from shmemtest.cli.arguments import Given, run_options_from, selection_from, typed_parameters
from shmemtest.cli.gate import Gate
from shmemtest.cli.run import Work, gated
from shmemtest.config.expectations import Expectations
from shmemtest.errors import Exit
from shmemtest.execute.execution import Setup
from shmemtest.fuzz.campaign import Campaign
from shmemtest.fuzz.draws import Draws
from shmemtest.report.progress import ProgressLine

_OWN_PES, _LAUNCHERS_PES = 8, 4


def explore(given: Given) -> Exit:
    selection, options = selection_from(given), run_options_from(given)
    seed = options.seed if "seed" in typed_parameters() else randbits(64)

    def job(backend: Backend, library: Library, gate: Gate, progress: ProgressLine) -> Work:
        most = _LAUNCHERS_PES if backend.settings.launcher else _OWN_PES
        most = min(most, library.max_pes[0]) if library.max_pes else most
        draws = Draws(selection, library, seed, most_pes=most)
        campaign = Campaign(
            Setup(backend, library, options), gate.expectations or Expectations(), progress
        )
        if backend.settings.launcher and "pes" not in selection.axes:
            campaign.report.notes.append(
                f"Under a launcher it keeps to {most} PEs; --pes asks for more."
            )
        return campaign.report, lambda: campaign.run(draws)

    return gated(given, selection, options, job)
