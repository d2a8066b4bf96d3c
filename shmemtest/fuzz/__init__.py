"""Generated cases: random legal programs, and random points of the other testers."""
