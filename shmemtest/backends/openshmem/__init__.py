"""Any OpenSHMEM library."""
