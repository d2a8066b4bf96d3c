"""Real libraries, each a dialect of one compiled runner."""
