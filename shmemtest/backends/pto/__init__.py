"""The backend for PTO's tile instructions."""
