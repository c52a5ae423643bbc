"""Gin's parser, made to refuse what it would drop without a word."""

from typing import Any

from gin import config_parser


class RepeatedKeyError(Exception):
    """A dict has a key twice, in the lines `first` and `second`."""

    def __init__(self, key: Any, first: int, second: int) -> None:
        super().__init__(key, first, second)
        self.key = key
        self.first = first
        self.second = second


class Parser(config_parser.ConfigParser):
    """Raises RepeatedKeyError where gin would keep only the last value of a key."""

    def __init__(self, text: str, delegate: config_parser.ParserDelegate) -> None:
        super().__init__(text, delegate)
        self._open_containers: list[dict[Any, int]] = []  # the line of each key so far

    def _maybe_parse_container(self) -> tuple[bool, Any]:
        self._open_containers.append({})
        parsed = super()._maybe_parse_container()
        self._open_containers.pop()
        return parsed

    def _parse_dict_item(self) -> tuple[Any, Any]:
        line = self._current_token.start[0]
        key, value = super()._parse_dict_item()
        lines = self._open_containers[-1]
        if key in lines:
            raise RepeatedKeyError(key, lines[key], line)
        lines[key] = line
        return key, value
