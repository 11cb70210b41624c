"""Pure text work: tokens, secrets, and showing stored text safely."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.text import (
        affixes as affixes,
        budget as budget,
        citing as citing,
        common as common,
        passwords as passwords,
        periods as periods,
        render as render,
        secrets as secrets,
        stem as stem,
        tokens as tokens,
    )
else:
    __getattr__ = lazy.members(__name__)
