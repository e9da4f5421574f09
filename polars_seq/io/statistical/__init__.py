"""The files of Stata, SPSS, SAS and R."""
