"""Maps in which the hyperparameters' posterior is close to a standard normal."""
