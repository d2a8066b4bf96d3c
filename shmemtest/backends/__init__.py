"""The libraries under test, behind one interface."""
