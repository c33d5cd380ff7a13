"""Solvers for the damped system (curvature + λI) δ = −∇h."""
