"""Families: how outcomes scatter, as functions of named parameters."""
