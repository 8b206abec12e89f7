"""From one variable's values to columns: scaling, contrasts, polynomials and splines."""
