"""Costs, measures and their kernels: from distinct sequences to a block of distances."""
