"""The backends of libraries that are called from Python. None of them is a dependency of ours."""
