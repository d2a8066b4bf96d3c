"""Testers of making, querying and destroying teams."""
