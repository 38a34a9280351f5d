"""The steps that fit the Boltzmann machine and write traits and study plans."""
