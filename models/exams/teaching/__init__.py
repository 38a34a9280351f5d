"""Machine teaching: a deep Boltzmann machine, its explanations and the study plans made from them."""
