"""Walks and shows logged trials again."""
