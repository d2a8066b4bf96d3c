"""Runs cases on a library, and checks what they leave in memory. It guesses at no cause."""
