"""Solving for weights, choosing on held-out rows, and calibrating by them."""
