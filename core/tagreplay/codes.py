"""Numbers that stand for names in kernels."""

from hashlib import blake2b

from tagreplay.text.memo import Memo

KINDS = 16  # a code is a multiple of this, which leaves room to say what it is the code of


def code_of(name: str) -> int:
    """A positive hash of 59 bits, the same in every state, for which no twin can be crafted."""
    digest = blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return (int.from_bytes(digest) >> 5 or 1) * KINDS


common_code = Memo(code_of).__getitem__  # for names that recur
