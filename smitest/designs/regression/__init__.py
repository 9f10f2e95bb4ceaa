"""Regress x and y on covariates, with as many terms as they turn out to need."""
