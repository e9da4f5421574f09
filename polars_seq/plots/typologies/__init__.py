"""Charts that judge and describe clusters, in one domain or several."""
