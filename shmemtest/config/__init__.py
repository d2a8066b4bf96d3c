"""The settings of a run, and the files that users write: matrices and expectation files."""
