"""The kinds of fitted model whose residuals can be tested, and how each is drawn from again."""
