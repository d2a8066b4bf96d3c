"""AMD's rocSHMEM."""
