"""Emoji as tokens, and the English words that give each one its first vector."""

import unicodedata

_MEANINGS = {
    "love wonderful": "😍🥰😘❤♥💕💖💗💙💚💛💜🧡😻🤩",
    "happy great": "😀😃😄😁😊☺🙂🤗😎🥳🎉😇",
    "excellent good": "👍👌👏🙌💯⭐🌟✨🏆🥇✅💪🔥",
    "delicious tasty": "😋🤤",
    "disgusting awful": "🤮🤢💩🗑",
    "angry terrible": "😡😠🤬😤👿🖕",
    "bad poor": "👎❌🚫⛔🤦🙄😒😑🤡",
    "sad disappointing": "😞😔😟😕🙁☹😣😖😫😩😢😭💔",
}
APPROVING = "".join(list(_MEANINGS.values())[:4])
DISAPPROVING = "".join(list(_MEANINGS.values())[4:])

# Food and drink, faces and gestures, and transport.
_NAMED = [(0x1F32D, 0x1F37F), (0x1F950, 0x1F96F), (0x1F600, 0x1F64F), (0x1F680, 0x1F6A4)]


def emoji_meanings() -> dict[str, str]:
    """Each common emoji, with words for it: its mood if it has one, or else its Unicode name."""
    named = (chr(code) for first, last in _NAMED for code in range(first, last + 1))
    moods = {emoji: words for words, group in _MEANINGS.items() for emoji in group}
    return {emoji: unicodedata.name(emoji).lower() for emoji in named} | moods
