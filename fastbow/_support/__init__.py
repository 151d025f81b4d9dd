"""Threads, memory, files and progress: nothing here knows about text."""
