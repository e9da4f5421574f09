"""Matrices behind handles: their store, their blocks, and the tasks that compute them."""
