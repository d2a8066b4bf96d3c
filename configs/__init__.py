"""Ready matrices and expectation files."""
