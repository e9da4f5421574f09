"""Clusters around their most central cases: PAM, CLARA and the medoids themselves."""
