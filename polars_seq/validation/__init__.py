"""Whether a typology and its flags survive other samples and other choices."""
