"""Standard errors and degrees of freedom, under the design by which people were sampled."""
