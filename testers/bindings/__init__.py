"""What only a binding to Python can get wrong."""
