"""The built-in testers, a module per family."""
