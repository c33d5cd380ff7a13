"""Curvature matrices: their products, a diagonal, and Kronecker factors."""
