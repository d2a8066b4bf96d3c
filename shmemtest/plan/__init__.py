"""Plans: what each PE does and what must then hold, as plain data."""
