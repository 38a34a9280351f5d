"""The deep Boltzmann machine: its fit, its traits and their explanation."""
