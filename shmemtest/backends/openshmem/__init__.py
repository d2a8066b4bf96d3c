"""The backend for any OpenSHMEM library."""
