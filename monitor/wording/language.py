"""Notices speech that plainly is not English, in which the audit would find nothing and call that good."""

import re
import unicodedata
from collections import Counter

_WORD = re.compile(r"[^\W\d_]+")
# Each list leaves out the words that the other side uses too, such as "a", "no", "die" and "me".
_ENGLISH = frozenset(
    _WORD.findall(
        "the and you your that this with have has are for it of be at my our we can will would what how not "
        "yes please thanks thank hello hi from about there they calling okay sorry is on by dollars"
    )
)
_OTHER = frozenset(
    _WORD.findall(
        "el los las es está una uno por para que qué con su sus usted hola gracias buenos buenas días del "
        "dólares señor señora la le les de des du est et vous votre nous je une pour avec bonjour merci à au "
        "sont der das ist und sie ich ihr ihre nicht ein eine um uhr guten danke für mit beträgt il di che "
        "è sono della alle grazie buongiorno suo sua não você olá obrigado obrigada uma seu às het een uw "
        "van niet voor bedankt och är jest się nie dzień dobry bir için merhaba anda yang dan untuk của bạn"
    )
)
# So many different words with hardly a "the" or a "you" among them are not English speech.
_ENOUGH_WORDS = 12
_LEAST_ENGLISH_SHARE = 0.04


def is_plainly_not_english(text: str) -> bool:
    letters = Counter(character for character in text if character.isalpha())
    latin = sum(count for letter, count in letters.items() if "LATIN" in unicodedata.name(letter, ""))
    if latin * 2 < letters.total():
        return True
    words = Counter(_WORD.findall(text.lower()))
    english = sum(words[word] for word in _ENGLISH)
    if len(_OTHER & words.keys()) >= 2 and sum(words[word] for word in _OTHER) > 2 * english:
        return True
    return len(words) >= _ENOUGH_WORDS and english < _LEAST_ENGLISH_SHARE * words.total()
