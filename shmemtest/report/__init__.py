"""Reports: files, tables and comparisons."""
