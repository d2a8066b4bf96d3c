"""Every result of a report, in the compact form that the HTML page's script filters."""

from typing import Any

from shmemtest.report.grid import chapter_of_result
from shmemtest.results.records import STATUSES, Report
from shmemtest.text import printable


def case_list(report: Report) -> dict[str, Any]:
    """Each row has a case's id, and then the places in `texts` of its other fields."""
    places: dict[str, int] = {}

    def place(text: str) -> int:
        return places.setdefault(text, len(places))

    named = [(setup, each) for setup, part in report.parts().items() for each in part.results]
    rows = []
    for setup, result in sorted(named, key=lambda pair: STATUSES.index(pair[1].status)):
        fields = (result.status, setup, chapter_of_result(result), result.tester, result.level)
        told = (" ".join(result.routines), result.message or result.reason, result.rerun)
        rows.append((printable(result.id), *map(place, fields + told)))
    return {"texts": list(map(printable, places)), "rows": rows}
