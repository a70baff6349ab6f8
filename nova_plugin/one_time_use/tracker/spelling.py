"""The flag's name in ``[pci] device_spec``, and its likely typos."""

import difflib
import re

FLAG = 'one_time_use'
NEEDS = 'One-time-use devices need Nova 2025.2 or later.'
#: What is wrong with the flag on a release of Nova that does not know it.
IGNORED = (
    f'{NEEDS} This release would ignore {FLAG} in [pci] device_spec, and give '
    f'a used device to the next server. Upgrade Nova, or remove the flagged '
    f'entries.'
)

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
