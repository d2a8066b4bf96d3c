"""The base class of testers, their axes and cases, and how a suite or a user selects cases."""
