"""A design matrix: its blocks, its scaling, and passes over it on threads."""
