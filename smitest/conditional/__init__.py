"""One engine for covariates, clusters and series: a generalised covariance measure.

`scales` puts each side on a scale that suits it. `additive` fits a smooth mean, and `process` what
both sides still share, if `sharing` finds any. `covariances` whitens the residuals, and `products`
multiplies their features for the wild bootstrap. `fit` takes these steps in order, on what a design
has declared in `nuisance`.

Here an array has a row for each variable and a column for each observation.
"""
