"""--platform: the part of `score` and `leaderboard` that hands over to a platform's own rules."""

from collections.abc import Mapping
from typing import Any

from brierkit.api.loading import ExecutionOptions, load_with_protocol
from brierkit.api.result import Result
from brierkit.errors import UsageError, quote
from brierkit.platforms import NAMES, PlatformOptions
from brierkit.platforms.summary import module_of, platform_findings
from brierkit.readers import ReadOptions


def score_on_platform(source: object, keywords: Mapping[str, Any], ranked: bool = False) -> Result:
    """Score, or rank, by the rules of the platform that the keywords name."""
    options = PlatformOptions.from_keywords(keywords)
    if options.platform is None:
        flag = options.flag(next(iter(options.changed())))
        raise UsageError(f"{flag} belongs to --platform. Name the platform too.")
    if ranked and (options.platform == "all" or options.community):
        raise UsageError("That has no ranking. Use `score` with the same options.")
    _check_board(options.platform, options.board)
    _refuse_fixed_options(options, keywords)
    data, protocol = load_with_protocol(source, keywords, name_by_file=ranked)
    data = data.in_memory()
    data.require_dates()
    if options.platform == "all":
        from brierkit.platforms.side_by_side import side_by_side

        return Result.of(side_by_side(data, protocol, options))
    per_question = bool(keywords.get("per_question"))
    return Result.of(platform_findings(data, protocol, options, ranked, per_question))


def _check_board(name: str, board: str | None) -> None:
    """Raise if the platform has several leaderboards, and `board` is none of them."""
    if name == "all" or not board:
        return
    platform = module_of(name)
    if platform.BOARDS and board not in platform.BOARDS:
        boards = ", ".join(platform.BOARDS)
        raise UsageError(f"{platform.TITLE} has no --board {quote(board)}. Use {boards}.")


def _refuse_fixed_options(options: PlatformOptions, keywords: Mapping[str, Any]) -> None:
    """Raise on an option that the platform's rules decide, so that none is ignored in silence."""
    allowed = _open_options(options.platform or "")
    others = {name: value for name, value in keywords.items() if name not in options.specs()}
    for name, value in (others | options.changed()).items():
        unset = value is None or value is False or (isinstance(value, tuple | list) and not value)
        if not unset and name not in allowed:
            raise UsageError(
                f"--platform {options.platform} follows its own rules, which leave no room for "
                f"--{name.replace('_', '-')}. Leave out one of the two."
            )


def _open_options(name: str) -> set[str]:
    """List the keywords that a platform, or "all" of them, leaves to the user."""
    allowed = {"platform", "forecaster", *ReadOptions.specs(), *ExecutionOptions.specs()}
    if name == "all":
        for each in NAMES:
            allowed |= PlatformOptions.specs().keys() & set(module_of(each).ACCEPTS)
        return allowed - {"community"}
    platform = module_of(name)
    allowed |= {"by", "per_question", *platform.ACCEPTS}
    if platform.BOARDS:
        allowed.add("board")
    return allowed
