"""Multiple imputation that agrees with the model, and the pooling of fits to completed tables."""
