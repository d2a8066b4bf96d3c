"""PTO's tile instructions."""
