"""How well a joint distance, and the clusters made from it, describe each domain."""
