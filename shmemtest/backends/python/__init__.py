"""Runs plans on a library that is called from Python.

`interpreter` takes the steps, and `runner` talks to the worker. Our reference library and the
bindings of real libraries share both.
"""
