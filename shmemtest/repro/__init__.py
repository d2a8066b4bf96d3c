"""Shrinks a failing case, and prints its plan as a stand-alone program."""
