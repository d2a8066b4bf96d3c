"""The records of a run, and the one rule for merging them."""
