"""The flag's name in ``[pci] device_spec``, and its likely typos."""

import difflib
import re

FLAG = 'one_time_use'

_MIN_SIMILARITY = 0.7


def is_near_miss(key: str) -> bool:
    letters = re.sub('[^a-z]', '', key.lower())
    plain = FLAG.replace('_', '')
    return key != FLAG and (
        letters in ('otu', 'singleuse', 'useonce')
        or 'onetime' in letters
        or difflib.SequenceMatcher(None, letters, plain).ratio()
        >= _MIN_SIMILARITY
    )
