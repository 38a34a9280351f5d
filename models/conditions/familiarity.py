"""How like the training texts a text is. To a classifier, a text that it cannot read looks harmless."""

import numpy as np

from models.conditions.features import BITS, Words, cut

MIN_FAMILIARITY = 0.26

# An unknown name or typo says little. An unknown word as common as these says that the language is another.
EVERYDAY_WORDS = """
    o os um uma de da das dos em na nas nos ao aos por pra pro para pelo pela com sem sobre ate e ou mas que
    porque quando como onde quem se nao sim eu tu ele ela eles elas voce vc gente te lhe mim meu minha meus
    minhas seu sua isso isto esse essa este esta tudo nada todo toda todos muito mais menos bem ja ainda
    sempre nunca hoje agora aqui assim tambem depois sou estou tou foi ser estar tem tenho ter vou vai quero
    queria fazer acho sei dia vez coisa
    el los las una del con sin pero cuando yo mi muy estoy tengo quiero hay soy puedo
    je les des une est pas dans pour avec suis ich und nicht das ist ein mich il che non sono
    the and of to in is was are it that this with for not my you have be at but what want feel just can
"""
EVERYDAY_WEIGHT = 40  # letters


def familiarity(words: Words, is_known: np.ndarray) -> np.ndarray:
    """About the share of each text's letters that lie in known words. `is_known` is by hash bucket."""
    surprise = np.zeros(1 << BITS, np.uint8)
    surprise[cut([EVERYDAY_WORDS]).buckets] = EVERYDAY_WEIGHT
    buckets, letters = words.buckets, np.diff(words.bounds) - 1
    known = is_known[buckets]

    def total(by_word: np.ndarray) -> np.ndarray:
        return np.diff(np.append(0, by_word.cumsum())[words.starts])

    return total(letters * known) / total(letters + surprise[buckets] * ~known).clip(min=1)
