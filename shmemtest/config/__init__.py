"""The files that users write: matrices and expectations."""
