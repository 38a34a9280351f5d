"""Suicide, self-harm, abuse, bullying and violence in what pupils write: a model and a phrase list."""
