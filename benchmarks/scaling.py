"""Ten times the cases, and ten times the message, on `shm`.

python benchmarks/scaling.py
"""

import resource

from harness import report_of


def many_cases(count: int) -> float:
    """Small puts that differ in their length and offset."""
    lengths, offsets = (",".join(map(str, range(n))) for n in (count // 100, 100))
    axes = ["--set", f"count={lengths}", "--set", f"dest_offset={offsets}", "--set", "timing=off"]
    narrowed = ["--level", "host", "--pes", "2", "--dtype", "mem", *axes]
    seconds, report = report_of("run", "put", *narrowed)
    assert all(result["status"] == "pass" for result in report["results"])
    print(f"{len(report['results']):,} cases: {seconds:.1f} s")
    return seconds


def large_message(mebibytes: int) -> float:
    seconds, report = report_of("run", f"put/host/pes=2,count={mebibytes}M")
    assert report["results"][0]["status"] == "pass"
    print(f"{mebibytes} MiB: {seconds:.1f} s")
    return seconds


if __name__ == "__main__":
    few, many = many_cases(10_000), many_cases(100_000)
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    print(f"  {many / few:.1f} x the time; the largest process took {largest:.0f} MB")
    small, large = large_message(64), large_message(640)
    print(f"  {large / small:.1f} x the time")
