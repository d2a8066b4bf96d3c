"""A worked example: the tester `relay`, and the backend `tiny`."""
