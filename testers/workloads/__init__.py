"""What applications ask of a library, checked and timed. Each file is an example to learn from."""
