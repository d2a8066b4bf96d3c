"""The `shmemtest` command and its subcommands."""
