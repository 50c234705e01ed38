"""The stop list for query terms.

It is pinned here because stored totals depend on it. It holds only function words, and leaves out
those that are common tags in some language: `ai`, `c`, `die`, `go`, `it`, `os`, `r`, `war`.
"""

_BY_LANGUAGE = {
    "en": """a about an and are as at be been but by did do does for from had has have he her his
        how i if in into is its me my not of on or our she than that the their them then there these
        they this those to was we were what when where which who why with would you your""",
    "de": """aber als auch auf aus bei das dass dem den der des durch ein eine einem einen einer
        eines für ich im ist mit nach nicht oder sich sie sind über um und vom von wie wir wird zu
        zum zur""",
    "fr": """au aux avec ce ces cette dans de du elle est et il ils je la le les mais ne nous ou où
        par pas pour que qui sont sur un une vous""",
    "es": "al como con del el en esta este las lo los para pero por se sus una unas unos y",
    "it": "alla che dal degli dei della delle di gli nel nella non per sono sul uno",
    "pt": "ao aos da em na não nos pela pelo uma",
    "nl": "aan bij dat een het naar niet ook op te uit van voor zijn",
}

STOP_WORDS = frozenset(word for words in _BY_LANGUAGE.values() for word in words.split())
