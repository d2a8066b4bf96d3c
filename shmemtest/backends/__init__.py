"""The backends, each of which builds for one library and starts its PEs. See `base.Backend`."""
