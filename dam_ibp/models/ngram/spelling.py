"""How the model spells a text.

Each character is spelt by itself, whatever its neighbours. So an edit of the user's string is the
same edit of its spelling, and no change of case or of word boundaries can hide from the solver.
"""

import unicodedata

import regex

_SILENT = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]")
_JOINING = regex.compile(
    r"(?V1)[[\p{WB=ALetter}\p{WB=Hebrew_Letter}\p{WB=Numeric}\p{M}]--\p{Line_Break=Complex_Context}]"
)
_ALONE = regex.compile(r"[\p{L}\p{N}\p{M}\p{So}]")


class _Spellings(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
        if _SILENT.match(character):
            self[code] = " "
        elif _JOINING.match(character):
            self[code] = folded
        else:
            self[code] = f" {folded} " if _ALONE.match(character) else " "
        return self[code]


_SPELLINGS = _Spellings()


def spelt(text: str) -> str:
    """Letters lose their case, and punctuation becomes a space.

    An emoji, or a letter of a script that has no spaces, is a word by itself.

    >>> spelt("Don't, 我好")
    'don t   我  好 '
    """
    return text.translate(_SPELLINGS)


def words_of(text: str) -> list[str]:
    return spelt(text).split()
