"""User data and options in; checked float64 blocks, designs and seeds out."""
