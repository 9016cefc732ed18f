"""Detects speech that is clearly not English. The audit would find no values in it, and pass it."""

import re
import unicodedata
from collections import Counter

_WORD = re.compile(r"[^\W\d_]+")
# Each list leaves out words that English shares with the other languages, such as "a", "no" and "die".
_ENGLISH_WORDS = frozenset(
    _WORD.findall(
        "the and you your that this with have has are for it of be at my our we can will would what how not "
        "yes please thanks thank hello hi from about there they calling okay sorry is on by dollars"
    )
)
_FOREIGN_WORDS = frozenset(
    _WORD.findall(
        "el los las es está una uno por para que qué con su sus usted hola gracias buenos buenas días del "
        "dólares señor señora la le les de des du est et vous votre nous je une pour avec bonjour merci à au "
        "sont der das ist und sie ich ihr ihre nicht ein eine um uhr guten danke für mit beträgt il di che "
        "è sono della alle grazie buongiorno suo sua não você olá obrigado obrigada uma seu às het een uw "
        "van niet voor bedankt och är jest się nie dzień dobry bir için merhaba anda yang dan untuk của bạn"
    )
)
# Text with this many distinct words is not English if almost none are common words such as "the".
_MIN_DISTINCT_WORDS = 12
_MIN_ENGLISH_SHARE = 0.04


def is_clearly_not_english(text: str) -> bool:
    letters = Counter(character for character in text if character.isalpha())
    latin = sum(count for letter, count in letters.items() if "LATIN" in unicodedata.name(letter, ""))
    if latin * 2 < letters.total():
        return True
    words = Counter(_WORD.findall(text.lower()))
    english = sum(words[word] for word in _ENGLISH_WORDS)
    if len(_FOREIGN_WORDS & words.keys()) >= 2 and sum(words[word] for word in _FOREIGN_WORDS) > 2 * english:
        return True
    return len(words) >= _MIN_DISTINCT_WORDS and english < _MIN_ENGLISH_SHARE * words.total()
